"""A frozen picture is known through a recorder's noise, and a steady scope is not taken for one."""

import cv2
import numpy as np
import pytest

from benchmarks import freezes
from benchmarks.freezes import RECORDERS, SIDE, STEADY, frozen_share
from streamer import sample
from streamer.gate import READABLE, Gate
from streamer.sources.stills import read_picture
from trainer.augment import degrade

NOISY = ["at CRF 35, with grain", "strong grain", "flicker", "a hum bar"]
MUCOSA = sample.picture(3, 1.0, 256)
MIDDLE = (128, 128)
MOTIONS = {
    "pan": lambda time_s: np.array([[1, 0, 1.3 * time_s], [0, 1, 0]]),
    "push": lambda time_s: cv2.getRotationMatrix2D(MIDDLE, 0, 1 + 0.02 * time_s),
    "turn": lambda time_s: cv2.getRotationMatrix2D(MIDDLE, 1.5 * time_s, 1),
    "pulse": lambda time_s: np.array([[1, 0, 0], [0, 1, 1.5 * np.sin(7.5 * time_s)]]),
}


def states_of(picture_at, fps, seconds=3):
    gate = Gate()
    return [gate(degrade.noise(picture_at(at / fps), 2, at), at / fps) for at in range(seconds * fps)]


def flickering(picture, time_s):
    return degrade.tone(picture, (1 + 0.02 * np.sin(200 * time_s),) * 3)


@pytest.mark.parametrize("name", NOISY)
def test_a_freeze_is_known_through_a_recorder(name):
    assert frozen_share([sample.picture(3, 1.0, SIDE)], RECORDERS[name], 0) >= 0.7


@pytest.mark.parametrize("fps", [5, 30, 60])
def test_a_flickering_freeze_begins_and_ends_on_time_at_any_rate(fps):
    def picture_at(time_s):
        moved_s = min(time_s, 1) + max(time_s - 4, 0)
        return flickering(cv2.warpAffine(MUCOSA, MOTIONS["pan"](8 * moved_s), (256, 256)), time_s)

    frozen = np.flatnonzero(np.array(states_of(picture_at, fps, 5)) == "frozen")
    assert frozen[[0, -1]] / fps == pytest.approx([1 + Gate.FROZEN_AFTER_S, 4], abs=0.2)
    assert (np.diff(frozen) == 1).all()


def test_a_flickering_freeze_is_frozen_under_a_live_preview():
    def picture_at(time_s):
        picture = MUCOSA.copy()
        picture[150:250, 150:250] = degrade.tone(sample.picture(1, 5 * time_s, 200)[50:-50, 50:-50], (0.6,) * 3)
        return flickering(picture, time_s)

    assert states_of(picture_at, 10) == [READABLE] * 10 + ["frozen"] * 20


@pytest.mark.parametrize("fps", [5, 30])
@pytest.mark.parametrize("exposure", [1, 0.4])
@pytest.mark.parametrize("motion", MOTIONS)
def test_a_steady_scope_is_not_frozen(motion, exposure, fps):
    picture = degrade.tone(MUCOSA, (exposure,) * 3)
    states = states_of(lambda time_s: cv2.warpAffine(picture, MOTIONS[motion](time_s), (256, 256)), fps)
    assert set(states) == {READABLE}


def test_a_wall_that_comes_out_of_red_out_at_the_same_brightness_is_not_frozen():
    flat = np.full_like(MUCOSA, (170, 60, 50))
    wall = (MUCOSA.astype(float) - degrade.defocus(MUCOSA, 12) + flat).clip(0, 255).astype(np.uint8)
    states = states_of(lambda time_s: flat if time_s < 1 else np.roll(wall, round(10 * time_s), 1), 5)
    assert states == ["red_out"] * 5 + [READABLE] * 10


def test_a_long_freeze_on_a_misleading_view_does_not_set_the_grade(grader, tmp_path):
    rng, recorder = np.random.default_rng(0), RECORDERS["flicker"]
    views = [(3, 0) if 4 <= time_s < 14 else (0, time_s) for time_s in np.arange(18 * freezes.FPS) / freezes.FPS]
    drawn = {view: sample.picture(*view, SIDE) for view in set(views)}
    video = freezes.record(tmp_path / "held.mkv", (recorder.captured(drawn[view], 0, rng) for view in views), recorder)
    report = grader.analyse(video, tmp_path / "out")
    assert report.mes == 0 and report.unreadable_s["frozen"] > 8
    assert any("frozen on what may be worse" in warning for warning in report.warnings)


@pytest.mark.parametrize("name", NOISY)
def test_real_mucosa_is_frozen_only_when_it_stands_still(real_data, name):
    pictures = [read_picture(path, SIDE) for path in sorted(real_data.glob("hyperkvasir/*grade-2/*.jpg"))[::90]]
    assert frozen_share(pictures, RECORDERS[name], 0) >= 0.8
    assert frozen_share(pictures, RECORDERS[name], STEADY) <= 0.1  # 90% stay readable
