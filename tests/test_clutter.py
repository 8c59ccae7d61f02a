"""A grade doesn't depend on the shape of the field of view, nor on what lies over it."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from helpers import LIMIT
from media import write_video
from PIL import Image
from safetensors.torch import load_file

from benchmarks.clutter import CHANGES, with_real_corners
from benchmarks.patches import seen_by
from streamer import GraderError, sample
from streamer.border import border_of
from streamer.model.bundle import Bundle
from streamer.model.preparation import Preparation
from streamer.sources.stills import read_picture
from trainer.augment import degrade
from trainer.augment.clutter import add_clutter
from trainer.augment.views import Augmented
from trainer.data.layouts import load_data
from trainer.recipes.schema import Augmentation, load_recipe
from trainer.training.loop import fit, make_accelerator
from trainer.training.teacher import as_taught

WALL = degrade.noise(np.full((256, 256, 3), (170, 100, 80), np.uint8), 6)
CHANGED = [pytest.param(name, marks=[LIMIT] if name == "haze" else []) for name in CHANGES]
TWO_PHASES = [
    "start={epochs=1, batch=8, preparation={size=48}}",
    "model={name='resnet18_sop', reduced=8}",
    "precision=no",
    "preparation.size=48",
    "max_steps=2",
]


def field_of_view(rng):
    """Round or with cut corners, and perhaps off centre or with a blanked box."""
    y, x = np.abs(np.mgrid[:256, :256] / 256 - rng.uniform(0.45, 0.55, (2, 1, 1)))
    inside = np.hypot(x, y) < rng.uniform(0.45, 0.6) if rng.random() < 0.5 else x + y < rng.uniform(0.6, 0.8)
    inside[: rng.choice([0, 90]), 170:] = False
    return inside


@pytest.mark.parametrize("black", [(0, 0, 0), (16, 16, 16), (22, 15, 15)], ids=str)
def test_the_black_around_any_field_is_found_and_little_else(black):
    for seed in range(20):
        inside = field_of_view(np.random.default_rng(seed))
        picture = degrade.jpeg(degrade.noise(np.where(inside[..., None], WALL, np.uint8(black)), 2, seed), 85)
        found = border_of(picture) > 0
        assert found[~inside].mean() > 0.99
        assert not found[cv2.erode(inside.astype(np.uint8), np.ones((9, 9))) > 0].any()


def test_a_black_lumen_is_no_border():
    assert not border_of(open_lumen := cv2.circle(WALL.copy(), (128, 128), 50, (0, 0, 0), -1)).any()
    assert not border_of(CHANGES["a round field"](open_lumen))[60:196, 60:196].any()


def test_only_a_bundle_that_asks_for_it_hides_the_border():
    picture, plain = CHANGES["a round field"](WALL), Preparation(128)
    shown, hidden = ((each(picture)[..., 0] < 120).mean() for each in (plain, replace(plain, hide_border=True)))
    assert shown > 0.2 and hidden < 0.002


def test_what_a_bundle_hides_is_part_of_its_id():
    bundle, choices = Bundle.load(), [{}, {"hide_border": True}, {"hide_overlays": True}]
    assert len({replace(bundle, preparation=Preparation(**each)).identity() for each in choices}) == 3


@pytest.mark.parametrize("change", CHANGED)
def test_a_severe_drawing_stays_severe(grader, change, tmp_path):
    Image.fromarray(CHANGES[change](sample.picture(3, 1.0, 256))).save(path := tmp_path / "still.png")
    assert grader.grade_still(path).grade == 3


@pytest.mark.parametrize("change", [*CHANGES, "real corners"])
def test_real_severe_colitis_is_not_graded_as_remission(grader, real_data, change, tmp_path):
    pictures = [read_picture(path, 256) for path in sorted(real_data.glob("hyperkvasir/*grade-3/*.jpg"))]
    if change in CHANGES:
        changed = map(CHANGES[change], pictures)
    else:
        polyps = [read_picture(path, 256) for path in sorted(real_data.glob("hyperkvasir/polyps/*.jpg"))[:200]]
        changed = with_real_corners(pictures + polyps, seen_by(Bundle.load().preparation, 256))[: len(pictures)]
    for index, picture in enumerate(changed):
        Image.fromarray(picture).save(tmp_path / f"{index}.bmp")
    grades = [still.grade for still in grader.grade_folder(tmp_path, tmp_path / "out")]
    assert np.mean([grade in (0, 1) for grade in grades]) <= 0.05
    assert np.mean([grade in (2, 3) for grade in grades]) >= 0.95


def test_a_severe_procedure_through_a_round_field_is_severe(grader, tmp_path):
    frames = [CHANGES["a round field"](sample.picture(3, i / 5, 256)) for i in range(40)]
    screens = [cv2.copyMakeBorder(frame, 16, 16, 140, 20, cv2.BORDER_CONSTANT) for frame in frames]
    report = grader.analyse(write_video(tmp_path / "round.mp4", screens, fps=5), tmp_path / "out")
    assert report.mes == 3 and report.seconds_per_grade[3] > 7


def test_clutter_leaves_most_of_the_mucosa_and_the_original_alone():
    original, shown = WALL.copy(), np.full((256, 256), 255, np.uint8)
    covered = [(add_clutter(WALL, shown, np.random.default_rng(seed)) != WALL).any(2).mean() for seed in range(100)]
    assert np.array_equal(WALL, original) and np.count_nonzero(covered) > 90 and max(covered) < 0.5


def test_a_view_that_is_all_border_gets_no_clutter():
    view, visible = Preparation(96, hide_border=True).view(WALL * 0, Preparation().crop)
    assert not any(add_clutter(view, visible, np.random.default_rng(seed)).any() for seed in range(20))


def test_a_view_is_otherwise_the_same_with_clutter(stills):
    how, data = Augmentation(min_area=0.5, flip=0.5, turn=True, colour=1), load_data(stills).stills
    plain, cluttered = (Augmented(data, Preparation(96), how.model_copy(update={"clutter": each})) for each in (0, 1))
    same = [(plain[seed, seed]["frames"] == cluttered[seed, seed]["frames"]).float().mean() for seed in range(20)]
    assert min(same) > 0.5 and np.median(same) < 1


def test_the_start_alone_teaches_from_views_without_the_clutter(stills, tmp_path):
    lessons, weights = [], []
    for chance in (0, 1):
        how, out = load_recipe("uncluttered", [*TWO_PHASES, f"augmentation.clutter={chance}"]), tmp_path / str(chance)
        weights.append(fit(how, load_data(stills).stills, out, make_accelerator("no")).head.first.fc.weight)
        lessons.append(load_file(out / "teacher.safetensors")["probabilities"])
    assert lessons[0].equal(lessons[1]) and lessons[0].std(1).min() > 0 and not torch.equal(*weights)


@pytest.mark.parametrize("hidden", [False, True])
def test_the_teacher_sees_the_border_as_its_start_learned_it(hidden):
    how = load_recipe("uncluttered", [f"start.preparation.hide_border={str(hidden).lower()}"])
    assert as_taught(how).preparation == how.start.preparation and how.preparation.hide_border


def test_a_teacher_with_neither_model_nor_start_is_refused():
    with pytest.raises(GraderError, match="a teacher needs a model or a start"):
        load_recipe("default", ["teacher.model=''"])
    with pytest.raises(GraderError, match="a teacher needs a model or a start"):
        load_recipe("packaged", ["start.teacher.model=''"])
