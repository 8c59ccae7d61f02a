"""What users stored opens whole. `formats` has a sample of each released version; never change one."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import report_in, rows_in

from streamer import Grader, rescore
from streamer._cli.main import main as streamer_main
from streamer.model.bundle import Bundle
from streamer.record.pictures import Pictures
from streamer.record.review import latest_reviews
from streamer.reports.run import StoredRun
from trainer.__main__ import main

pytestmark = pytest.mark.parametrize(
    "sample", sorted(Path(__file__).parents[1].joinpath("formats").iterdir()), ids=lambda path: path.name
)


def holds(new, old):
    """A later release may add keys, and loses none."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return json.loads(json.dumps(new)) == old


def test_a_stored_report_keeps_its_grade_until_it_is_rescored(sample, tmp_path):
    stored, run = report_in(sample / "run"), StoredRun(shutil.copytree(sample / "run", tmp_path / "run"))
    assert holds(asdict(run.report), stored) and len(run.timeline.times) == len(rows_in(sample / "run"))
    report = asdict(rescore(run.folder))
    kept = ("status", "duration_s", "readable_s", "seconds_per_grade", "frames", "source", "model")
    assert holds(report, {key: stored[key] for key in kept}) and report.keys() >= stored.keys()
    assert "growth" not in report["rule"] and json.loads((run.folder / "report.1.json").read_text()) == stored


def test_every_picture_and_the_review_open(sample):
    pictures = Pictures(run := sample / "run")
    assert len(pictures.times) == len((run / "pictures.jsonl").read_text().splitlines())
    assert all(kept.picture().any() and len(kept.heat) == 4 for kept in map(pictures.nearest, pictures.times))
    stored, [review] = json.loads((run / "review.json").read_text()), latest_reviews(run)
    assert holds(
        asdict(review), {key: value for key, value in stored.items() if key not in ("result", "format_version")}
    )


def test_a_manifest_survives_saving(sample, tmp_path):
    stored = json.loads((sample / "bundle" / "model.json").read_text())
    (bundle := Bundle.load(shutil.copytree(sample / "bundle", tmp_path / "bundle"))).save()
    assert Bundle.load(bundle.folder) == bundle and bundle.cpu_precision == stored.get("cpu_precision", "int8")
    assert holds(
        json.loads((bundle.folder / "model.json").read_text()),
        {key: value for key, value in stored.items() if key not in ("rule", "format_version")},
    )


def test_a_bundle_that_hides_overlays_grades_as_it_did(sample):
    """Its network is a tiny, random one. `expected.json` has what its release made of the picture."""
    grader, expected = Grader(sample / "hiding"), json.loads((sample / "hiding" / "expected.json").read_text())
    picture = cv2.imread(sample / "hiding" / "picture.jpg", cv2.IMREAD_COLOR_RGB)
    prepared = grader._model.bundle.preparation(picture)
    assert np.abs(prepared[::4, ::4, 1].astype(int) - expected["green"]).max() <= 2
    assert grader._model.predict([picture]).probabilities[0] == pytest.approx(expected["probabilities"], abs=1e-3)
    assert grader.grade_still(picture).state == "readable"


def test_an_archive_is_rescored_with_every_row(sample, tmp_path):
    out = shutil.copytree(sample / "archive", tmp_path / "archive")
    assert streamer_main(["--rescore", str(out)]) == 0
    old, new = (
        [(row["file"], row["status"], row["readable_s"], row["folder"]) for row in rows_in(each, "summary.csv")]
        for each in (sample / "archive", out)
    )
    assert old == new and len(old) == 2


def test_an_interrupted_training_run_continues(sample, stills, tmp_path, capsys):
    folder = shutil.copytree(sample / "training", shutil.copytree(stills, tmp_path / "data"), dirs_exist_ok=True)
    checkpoint = folder / "run" / "fold_0" / "checkpoint.pt"
    stored = torch.load(checkpoint, weights_only=True)
    words = ["--data", folder / "graded.csv", "--recipe", folder / "recipe.toml", "--out", folder / "run"]
    assert main([*map(str, words), "--folds", "0", "--no-bundle"]) == 0
    said, finished = capsys.readouterr().err, torch.load(checkpoint, weights_only=True)
    assert "epoch 2" in said and "epoch 1" not in said
    assert finished["optimiser"]["state"][0]["step"] == finished["average"]["n_averaged"] == 2
    torch.testing.assert_close(finished["network"], stored["network"], rtol=0, atol=2e-3)  # one small step apart
