"""What users stored opens whole. `formats` has a sample of each released version; never change one."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from helpers import report_in, rows_in

from streamer import rescore
from streamer.model.bundle import Bundle
from streamer.record.pictures import Pictures
from streamer.record.review import Review
from streamer.reports.publish import load_run
from trainer.__main__ import main
from trainer.recipes.schema import Recipe

pytestmark = pytest.mark.parametrize(
    "sample", sorted(Path(__file__).with_name("formats").iterdir()), ids=lambda path: path.name
)


def holds(new, old):
    """A later release may add keys, and loses none."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return json.loads(json.dumps(new)) == old


def test_a_run_gives_its_report_again(sample, tmp_path):
    rescore(sample / "run", out=tmp_path)
    kept = ("status", "mes", "duration_s", "readable_s", "seconds_per_grade", "frames", "source", "model", "rule")
    assert holds(report_in(tmp_path), {key: report_in(sample / "run")[key] for key in kept})
    assert report_in(tmp_path).keys() >= report_in(sample / "run").keys()
    assert len(load_run(tmp_path)[0].times) == len(rows_in(sample / "run"))


def test_every_picture_and_the_review_open(sample):
    pictures = Pictures(run := sample / "run")
    assert len(pictures.times) == len((run / "pictures.jsonl").read_text().splitlines())
    assert all(kept.picture().any() and len(kept.heat) == 4 for kept in map(pictures.nearest, pictures.times))
    stored, review = json.loads((run / "review.json").read_text()), Review.load(run)
    assert holds(review.result(*load_run(run)), stored.pop("result"))
    assert holds(asdict(review), stored)


def test_a_manifest_and_its_recipe_survive_saving(sample, tmp_path):
    stored = json.loads((sample / "bundle" / "model.json").read_text())
    bundle = Bundle.load(shutil.copytree(sample / "bundle", tmp_path / "bundle"))
    assert bundle.cpu_precision == stored.get("cpu_precision", "int8")
    bundle.save()
    assert holds(json.loads((bundle.folder / "model.json").read_text()), stored)
    assert holds(Recipe(**bundle.training["recipe"]).model_dump(mode="json"), stored["training"]["recipe"])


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
