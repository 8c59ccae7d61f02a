"""Mucosa under another processor's light stays readable with nothing fitted, and stool and rooms stay unreadable."""

from functools import partial

import cv2
import numpy as np
import pytest
from media import ON_SCREEN, on_screen, write_video

from benchmarks.casts import CASTS
from streamer import sample
from streamer.gate import READABLE, assess
from streamer.picture.finding import find_picture
from streamer.sources.stills import read_picture
from trainer.augment import degrade

DRAWINGS = [sample.picture(1 + index % 3, 1.3 * index, 256) for index in range(8)]
LIGHTS = {
    "warm": partial(degrade.tone, gains=(1, 1.3, 0.55)),
    "violet": partial(degrade.tone, gains=(0.66, 1, 1.8)),
}
REAL_LIGHTS = {
    "warm": CASTS["40% less blue, 5% more green"],
    "pale": partial(degrade.tint, saturation=0.3),
    **{name: CASTS[name] for name in ("pale and cool", "pale and sharpened")},
}


def clouds(seed, cells=8):
    coarse = np.random.default_rng(seed).standard_normal((cells, cells))
    return cv2.resize(coarse, (256, 256), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize("light", LIGHTS)
def test_mucosa_is_found_and_readable(light):
    for picture in map(LIGHTS[light], DRAWINGS):
        assert assess(picture) == assess(degrade.h264(picture, 22)) == READABLE
        assert find_picture(on_screen(picture)) == pytest.approx(ON_SCREEN, abs=0.03)


@pytest.mark.parametrize("light", LIGHTS)
def test_a_recording_is_graded_throughout(grader, light, tmp_path):
    frames = [on_screen(LIGHTS[light](sample.picture(3, step / 2, 256))) for step in range(20)]
    report = grader.analyse(write_video(tmp_path / "video.mkv", frames, 2), tmp_path / "out")
    assert (report.status, report.readable_s) == ("complete", pytest.approx(10))


@pytest.mark.parametrize("seed", range(8))
def test_an_uneven_film_of_stool_is_no_cast_though_it_has_that_mean_colour(seed):
    film = np.ones((256, 256, 3))
    film[..., 2] = (1 + 0.4 * clouds(seed)).clip(0.2, 1.6)
    assert assess((LIGHTS["warm"](DRAWINGS[seed]) * film).clip(0, 255).astype(np.uint8)) == "stool"


@pytest.mark.parametrize(("in_blue", "state"), [(1, READABLE), (3.5, "stool")])
def test_a_pigment_that_darkens_mostly_blue_is_stool(in_blue, state):
    depth = 0.08 * clouds(0, 48)[..., None] * (0.3, 1, in_blue)
    assert assess(((170, 130, 55) * np.exp(depth)).clip(0, 255).astype(np.uint8)) == state


def test_a_yellow_past_any_light_is_stool():
    assert {assess(degrade.tone(picture, (1, 1.3, 0.15))) for picture in DRAWINGS} == {"stool"}


def test_narrow_band_light_is_not_undone():
    for picture in DRAWINGS:
        bands = picture[..., [1, 2, 2]]
        assert assess(degrade.tone(bands, (100, 108, 92) / bands.mean((0, 1)))) != READABLE


@pytest.mark.parametrize(("in_red", "state"), [(0.3, READABLE), (1, "not_endoscope")])
def test_a_busy_pale_picture_is_a_room_only_without_blood(in_red, state):
    depth = 0.25 * clouds(0, 48)[..., None] * (in_red, 1, 1)
    assert assess(((170, 140, 130) * np.exp(depth)).clip(0, 255).astype(np.uint8)) == state


@pytest.mark.parametrize("light", REAL_LIGHTS)
@pytest.mark.parametrize("stills", ["hyperkvasir/*grade-3/*.jpg", "cp-child/A/*"])
def test_real_severe_and_healthy_stills_stay_readable(real_data, stills, light):
    states = [assess(REAL_LIGHTS[light](read_picture(path, 256))) for path in real_data.glob(stills)]
    assert states.count(READABLE) >= 0.9 * len(states) > 0


def test_a_violet_panel_beside_a_dark_picture_is_not_taken_for_it():
    frame = on_screen(DRAWINGS[0] * 0)
    frame[:, :240] |= np.uint8([70, 40, 80])
    assert find_picture(degrade.jpeg(frame, 85)) is None
