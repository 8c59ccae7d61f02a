"""Grain and a codec's blocks give a blurred picture fine contrast again. It must still not be graded."""

import cv2
import numpy as np
import pytest
from media import write_video

from benchmarks.blur import RECORDERS, VIEWS, readable, red_out
from streamer import sample
from streamer.gate import READABLE, assess
from streamer.stills import read_picture
from trainer import degrade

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
    assert shares["red-out"] < 0.02 and shares["out of focus by 8 pixels"] < 0.1 and shares["moved by 35 pixels"] < 0.5


@pytest.mark.parametrize("recorder", RECORDERS.values(), ids=RECORDERS)
def test_no_bleeding_severe_still_is_a_red_out(real_data, recorder):
    pictures = [read_picture(path, 256) for path in real_data.glob("hyperkvasir/*grade-3/*.jpg")]
    assert "red_out" not in {assess(recorder(VIEWS["sharp and bloody"](picture))) for picture in pictures}


def test_no_real_severe_still_is_blur(real_data):
    states = [assess(read_picture(path, 256)) for path in real_data.glob("hyperkvasir/*grade-3/*.jpg")]
    assert states and "blur" not in states
