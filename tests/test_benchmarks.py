"""The made-up videos behind the documented figures show what the docs say of them."""

import numpy as np
import pytest

from benchmarks import healthy, patches, scenes, shown
from streamer import Rule, sample
from streamer.model.bundle import Bundle
from streamer.model.loaded import Model
from streamer.picture.views import read_picture


def test_an_animation_keeps_moving_and_shows_each_still_for_its_time(grader, monkeypatch):
    monkeypatch.setattr(healthy, "lingering_s", lambda views, rng: np.full(views, 2.5))
    pictures = [sample.picture(grade, 0, healthy.SIDE) for grade in (0, 3)]
    report, _ = healthy.reports_on(grader, pictures, seed=0, hold=2)
    assert report.readable_s == report.duration_s == pytest.approx(10, abs=0.2)
    assert report.burden["share_mes_2_or_3"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("alike", [False, True])
def test_a_simulated_view_keeps_its_label_and_a_mixed_procedure_has_every_grade(alike, monkeypatch):
    monkeypatch.setattr(shown, "REPEATS", 1)
    grades = np.repeat(range(4), 6)
    procedures = {each.case: each for each in shown.procedures_of(np.eye(4)[grades][:, None], grades, alike)}
    assert all(shown.figures_of(each, Rule(smooth_s=0.1))[0] == 0 for each in procedures.values())
    assert shown.figures_of(procedures["MES 0 with a severe patch"], Rule(smooth_s=0.1)) == (0, 1)
    assert set(procedures[shown.MIXED].frames.probabilities[:, 4]) == {0, 1, 2, 3}


@pytest.fixture(scope="module")
def clean_colons(grader, real_data):
    """The model card's ten videos of brief views: each one's report with context, and without."""
    folders = [real_data / "hyperkvasir-extra" / name for name in ("bbps-2-3", "cecum", "retroflex-rectum")]
    pictures = [read_picture(path, healthy.SIDE) for folder in folders for path in sorted(folder.glob("*.jpg"))]
    return [healthy.reports_on(grader, pictures * 3, seed) for seed in range(healthy.VIDEOS)]


def test_a_clean_colon_in_brief_views_is_seldom_shown_as_inflamed(clean_colons):
    shown, alone = np.mean([[report.burden["share_mes_2_or_3"] for report in pair] for pair in clean_colons], 0)
    assert shown <= min(0.05, alone)
    assert all(report.mes == without.mes <= 1 for report, without in clean_colons)


def test_each_of_those_videos_meets_the_aim(clean_colons):
    assert all(report.burden["share_mes_2_or_3"] <= 0.05 for report, _ in clean_colons)


def test_the_scene_table_counts_only_what_passes_the_first_step():
    model, black = Model(backend="onnx"), np.zeros((256, 256, 3), np.uint8)
    assert scenes.counts(model, [black]) == (0, 0, 0)
    assert scenes.counts(model, [black, sample.picture(2, 0, 256)]) == (1, 0, 0)


@pytest.mark.parametrize("share", [1 / 8, 1 / 4, 1 / 2])
@pytest.mark.parametrize("shape", patches.SHAPES)
def test_a_patch_fills_its_share_of_what_the_model_sees(shape, share):
    preparation, wall = Bundle.load().preparation, np.full((256, 256, 3), (140, 90, 70), np.uint8)
    mask = patches.mask_of(shape, share, patches.seen_by(preparation, 256), np.random.default_rng(0))
    view, visible = preparation.view(patches.composite(wall + 100, wall, mask), preparation.crop)
    assert view[visible > 0].mean() / 100 - 1 == pytest.approx(share, abs=0.01)
