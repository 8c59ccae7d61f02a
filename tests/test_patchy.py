"""A view takes the grade of its worst part."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from streamer.model.preparation import Preparation
from trainer.augment.patches import keep_patch
from trainer.augment.views import Augmented
from trainer.data.layouts import Still
from trainer.recipes.schema import Augmentation
from trainer.training.losses import total_loss

WALL = np.full((96, 96, 3), (180, 120, 100), np.uint8)
SHOWN = np.full((96, 96), 255, np.uint8)


def speckled(amount):
    return (WALL + np.random.default_rng(0).choice([-amount, amount], (96, 96, 1))).astype(np.uint8)


def test_a_patch_is_a_part_of_the_view_and_keeps_its_pixels():
    for seed in range(20):
        view, mask = keep_patch(speckled(40), WALL // 2, SHOWN, np.random.default_rng(seed))
        assert 0.1 < mask.mean() < 0.6
        assert np.array_equal(view[mask == 1], speckled(40)[mask == 1])
        assert np.abs(view[mask == 0].astype(int) - WALL[0, 0]).max() <= 2  # in the patch's colours


def test_a_patch_avoids_what_is_dark_or_hidden():
    dark, hidden = WALL.copy(), SHOWN.copy()
    dark[:, :48], hidden[:, :48] = 10, 0
    for image, visible in ((dark, SHOWN), (WALL, hidden)):
        masks = sum(keep_patch(image, WALL, visible, np.random.default_rng(seed))[1] for seed in range(40))
        assert masks[:, 48:].sum() > 2 * masks[:, :48].sum()


def test_each_position_has_the_grade_of_the_mucosa_there_however_the_view_is_turned(tmp_path):
    stills = [Still(tmp_path / f"{grade}.png", grade) for grade in (0, 3)]
    for still, picture in zip(stills, (WALL, speckled(50)), strict=True):
        Image.fromarray(picture).save(still.path)
    views = Augmented(stills, Preparation(96), Augmentation(patchy=1, flip=0.5, turn=True))
    for seed in range(12):
        severe, healthy = views[1, seed], views[0, seed]
        speckle = (severe["frames"][..., 0].float() - 180).abs()
        assert severe["grade"] == 3 and set(severe["local"].unique().tolist()) == {0, 3}
        assert speckle[severe["local"] == 3].mean() > 10 * speckle[severe["local"] == 0].mean()
        assert healthy["grade"] == 0 and not healthy["local"].any()


def test_the_local_loss_follows_those_grades():
    local = torch.zeros(1, 8, 8)
    local[:, :4, 4:] = 3
    outputs = {"local": 20 * F.one_hot(local[:, ::4, ::4].long(), 4).movedim(3, 1).float()}
    arguments = outputs, torch.tensor([3.0]), F.cross_entropy, {"local": 1}
    assert total_loss(*arguments, local) == pytest.approx(0, abs=1e-6)
    assert total_loss(*arguments) == pytest.approx(0.75 * 20)
