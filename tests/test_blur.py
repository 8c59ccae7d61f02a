"""Grain and a codec's blocks give a blurred picture fine contrast again. It must still not be graded."""

from itertools import product

import cv2
import numpy as np
import pytest
from helpers import LIMIT
from media import write_video
from safetensors.numpy import load_file

from benchmarks.blur import RECORDERS, VIEWS, readable, red_out
from streamer import sample
from streamer.gate import READABLE, assess, detail_in
from streamer.sharpness import BlurTest
from streamer.sources.stills import read_picture
from trainer import sharpness
from trainer.augment import degrade
from trainer.data.layouts import Fold, load_data

SHARP = [name for name in VIEWS if name.startswith("sharp")]


@pytest.mark.parametrize("seed", range(12))
def test_grain_changes_no_state_at_any_resolution(seed):
    rng = np.random.default_rng(seed)
    picture, side = sample.picture(seed % 4, 1.7 * seed, 256), int(rng.choice([256, 576, 1080]))
    views = {READABLE: picture, "blur": degrade.defocus(picture, rng.uniform(7, 12)), "red_out": red_out(picture)}
    for state, view in views.items():
        grainy = degrade.noise(cv2.resize(view, (side, side)), rng.uniform(2, 4) * side / 256, seed)
        assert assess(grainy) == assess(degrade.h264(grainy, 20)) == state


@pytest.mark.parametrize("degrees", [0, 30, 90, 135])
def test_a_streaked_picture_is_blur_and_one_with_an_instrument_or_a_fold_is_not(degrees):
    picture = sample.picture(2, 1.0, 256)
    assert assess(degrade.motion_blur(picture, 35, degrees)) == "blur"
    y, x = np.mgrid[-128:128, -128:128]
    across = x * np.sin(np.radians(degrees)) + y * np.cos(np.radians(degrees))
    for shaded in (abs(across) < 8, across > 40):
        assert assess(np.where(shaded[..., None], picture // 3, picture)) == READABLE


@pytest.mark.parametrize("recorder", RECORDERS.values(), ids=RECORDERS)
@pytest.mark.parametrize("grade", range(3))
def test_a_pushed_scope_gives_blur_and_rings_of_folds_do_not(grade, recorder):
    for time_s in (0, 2, 6):  # at 6 s the lumen is in the middle
        assert assess(recorder(sample.picture(grade, time_s, 256))) == READABLE
    assert assess(recorder(degrade.zoom_blur(sample.picture(grade, 1, 256), 0.5))) == "blur"


@pytest.mark.parametrize("length", [5, 11, 21])
def test_an_analogue_signals_line_noise_is_neither_motion_nor_detail(length):
    lines = cv2.blur(np.random.default_rng(length).normal(0, 4 * length**0.5, (256, 256)), (length, 1))[..., None]
    for grade in range(4):
        picture = sample.picture(grade, 1.0, 256)
        for view, state in ((picture, READABLE), (degrade.defocus(picture, 10), "blur")):
            assert assess((view + lines).clip(0, 255).astype(np.uint8)) == state


@pytest.mark.parametrize("seed", range(20))
def test_a_blank_wall_is_never_graded(seed):
    rng = np.random.default_rng(seed)
    wall = np.full((256, 256, 3), rng.uniform(90, 250) * np.array([1, *rng.uniform(0.2, 0.7) * np.ones(2)]), np.uint8)
    for sigma in (0, 1, 3, 6):
        assert assess(degrade.jpeg(degrade.noise(wall, sigma, seed), int(rng.integers(30, 95)))) != READABLE


def test_the_blur_test_can_be_fitted_again(stills, tmp_path, monkeypatch):
    data = load_data(stills)
    data.folds = {0: Fold([], data.stills)}
    monkeypatch.setattr(sharpness, "load_data", lambda _: data)
    monkeypatch.setattr(sharpness, "DRAWS", 16)
    sharpness.main(str(tmp_path / "weights"), str(stills), "0")
    is_blurred = BlurTest(**load_file(tmp_path / "weights"))
    for grade in range(4):
        picture = sample.picture(grade, 100, 256)
        assert not is_blurred(detail_in(picture)) and is_blurred(detail_in(degrade.defocus(picture, 8)))


@pytest.mark.parametrize("degrees", [0, 30, 90, 135])
def test_blood_that_runs_in_streaks_is_not_taken_for_motion(degrees):
    y, x = np.mgrid[:256, :256]
    across = x * np.sin(np.radians(degrees)) + y * np.cos(np.radians(degrees))
    wall = VIEWS["sharp and bloody"](sample.picture(3, 1.0, 256))
    absorbed = (1 + np.sin(across / 6))[..., None] / 2 * (0.5, 0.9, 0.9)
    assert assess((wall * (1 - absorbed)).astype(np.uint8)) == READABLE


def test_a_grainy_red_out_gets_no_grade_in_a_recording(grader, tmp_path):
    frames = [sample.picture(0, step / 6, 256) for step in range(120)]
    frames[30:90] = map(red_out, frames[30:90])
    video = write_video(tmp_path / "video.mkv", [degrade.noise(each, 4, i) for i, each in enumerate(frames)], 6)
    report = grader.analyse(video, tmp_path / "out")
    assert report.mes == 0 and report.unreadable_s == {"red_out": pytest.approx(10, abs=0.3)}


@pytest.mark.parametrize("recorder", RECORDERS)
@pytest.mark.parametrize("stills", ["hyperkvasir/polyps/*", "hyperkvasir/*grade-3/*.jpg"])
def test_real_stills_pass_only_while_they_show_the_mucosa(real_data, stills, recorder):
    pictures = [read_picture(path, 256) for path in sorted(real_data.glob(stills))[:104]]
    shares = {name: readable(pictures, view, RECORDERS[recorder]) for name, view in VIEWS.items()}
    assert min(shares[name] for name in SHARP) > 0.95
    assert shares["red-out"] < 0.02 and shares["out of focus by 8 pixels"] < 0.1
    assert shares["moved by 35 pixels"] < 0.5 and shares["pushed closer by half"] < 0.5


MISSED = {("B", "motion blur")}


@pytest.mark.parametrize(
    ("stills", "shift"),
    [pytest.param(*case, marks=[LIMIT] if case in MISSED else []) for case in product("AB", degrade.SHIFTS)],
)
def test_another_hospitals_smooth_close_ups_stay_readable(real_data, stills, shift):
    pictures = [read_picture(path, 256) for path in real_data.glob(f"cp-child/{stills}/*")]
    assert readable(pictures, degrade.SHIFTS[shift], RECORDERS["clean"]) >= 0.9


@pytest.mark.parametrize("recorder", RECORDERS.values(), ids=RECORDERS)
def test_no_bleeding_severe_still_is_a_red_out(real_data, recorder):
    pictures = [read_picture(path, 256) for path in real_data.glob("hyperkvasir/*grade-3/*.jpg")]
    assert "red_out" not in {assess(recorder(VIEWS["sharp and bloody"](picture))) for picture in pictures}


def test_no_real_severe_still_is_blur(real_data):
    states = [assess(read_picture(path, 256)) for path in real_data.glob("hyperkvasir/*grade-3/*.jpg")]
    assert states and "blur" not in states
