"""`python -m trainer` says what its data and its figures don't show."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from streamer.sources.stills import read_still
from trainer.__main__ import main
from trainer.augment.degrade import defocus
from trainer.data.stills import Still
from trainer.evaluation import cautions
from trainer.evaluation.predictions import Predictions, summarise


def graded(counts, patients=100):
    return [Still(Path(f"{g}/{i}.png"), g, str(i % patients)) for g, count in counts.items() for i in range(count)]


@pytest.mark.parametrize(
    ("stills", "lacks"),
    [
        (graded({0: 10, 1: 10, 2: 10, 3: 10}, patients=5), None),
        (graded({0: 500, 1: 500, 2: 500}), "MES 3 (stills: 0)"),
        (graded({1: 50, 2: 50, 3: 9}), "MES 0 (stills: 0) and MES 3 (stills: 9)"),
        (graded({0: 50, 1: 50, 2: 50, 2.5: 50}), "MES 3 (stills: 0)"),
        (graded({0: 50, 1: 50, 2: 50}) + graded({3: 200}, patients=4), "MES 3 (patients: 4)"),
    ],
)
def test_each_grade_needs_enough_stills_and_patients(stills, lacks):
    caution = cautions.of_training(stills)
    assert f"too little {lacks}," in caution if lacks else caution == ""


def test_copies_of_a_still_count_once(tmp_path):
    for index in range(12):
        (tmp_path / f"{index}.png").write_bytes(bytes([index % 2]))
    copies = [Still(path, 3) for path in tmp_path.iterdir()]
    assert "MES 3 (different stills: 2)" in cautions.of_training(graded({0: 10, 1: 10, 2: 10}) + copies)


@pytest.mark.parametrize(
    ("grades", "predicted", "expected"),
    [
        ([0, 1, 2, 3] * 4, [0, 1, 2, 3] * 4, None),
        ([0, 1, 2, 3] * 4, [0] * 4 + [1] * 4 + [2] * 4 + [3] * 4, "better than chance"),
        ([0, 1, 2, 3] * 4, [1] * 16, "better than chance"),
        ([0, 1, 2, 3] * 10, [0, 2, 2, 2] * 10, "No still of MES 1 or 3 got its own grade"),
        ([0, 1, 2, 3] * 9, [0, 2, 2, 2] * 9, None),
        ([1, 2] * 8, [1, 2] * 8, "No still is MES 0 or 3"),
        ([2] * 8, [2] * 7 + [1], "Every still is MES 2"),
        ([1.5] * 3, [1] * 3, "No still has a whole grade"),
    ],
)
def test_figures_that_say_little_are_called_so(grades, predicted, expected):
    stills = [Still(Path(f"{index}.png"), grade) for index, grade in enumerate(grades)]
    said = list(cautions.of_figures(summarise(Predictions.named(stills, {"clean": 0.1 + 0.6 * np.eye(4)[predicted]}))))
    assert [expected in each for each in said] == ([True] if expected else [])


def evaluated(data, out):
    assert main(["evaluate", "--data", str(data), "--out", str(out)]) == 0
    return json.loads((out / "metrics.json").read_text())


def test_an_evaluation_sets_aside_what_the_streamer_does_and_keeps_it_in_the_figures(grader, stills, tmp_path, capsys):
    data = shutil.copytree(stills, tmp_path / "data", ignore=shutil.ignore_patterns("*patient_[4-7]_*"))
    spoil = [lambda picture: picture // 16] * 2 + [lambda picture: defocus(picture, 12)]
    for path, change in zip(sorted((data / "Mayo 3").iterdir()), spoil, strict=False):
        Image.fromarray(change(read_still(path))).save(path)
    results, streamed = evaluated(data, tmp_path), grader.grade_folder(data, tmp_path)
    readable = [still for still in streamed if still.grade is not None]
    assert results["gate"]["set_aside"] == Counter(still.state for still in streamed if still.grade is None)
    assert results["gate"]["readable_by_grade"] == [1, 1, 1, 0.25]
    assert (results["pooled"]["stills"], results["readable"]["stills"], len(readable)) == (16, 13, 13)
    clean = results["shifts"]["clean"]
    assert (clean["readable"], clean["unfamiliar"]) == (13 / 16, np.mean([still.unfamiliar for still in readable]))
    for shown in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        assert "passes only 25% of MES 3" in shown


def test_real_stills_of_every_grade_stay_readable_under_each_shift(real_data, tmp_path):
    folders = ["polyps", *(f"ulcerative-colitis-grade-{grade}" for grade in (1, 2, 3))]
    for grade, name in enumerate(folders):
        (folder := tmp_path / "data" / str(grade)).mkdir(parents=True)
        for path in sorted((real_data / "hyperkvasir" / name).iterdir())[:25]:
            shutil.copy(path, folder)
    results = evaluated(tmp_path / "data", tmp_path)
    assert all(row["readable"] >= 0.9 for row in results["shifts"].values())
    assert not list(cautions.of_figures(results))
    assert all(row["unfamiliar"] < 0.2 for row in results["shifts"].values())
