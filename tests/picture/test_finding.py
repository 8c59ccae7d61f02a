"""Where the picture is on a screen, whether it is lit, and whether it is frozen."""

import cv2
import numpy as np
import pytest
from av import VideoFrame
from media import write_video

from streamer import Settings, sample
from streamer.picture.exposure import exposure_fault
from streamer.picture.finding import find_pictures
from streamer.picture.freeze import FreezeDetector
from streamer.picture.views import PictureFollower
from streamer.sources.decoder import Decoded
from trainer.augment.degrade import jpeg, noise

PLACE = np.s_[20:340, 280:600]
BOX = pytest.approx((280 / 640, 20 / 360, 600 / 640, 340 / 360), abs=0.02)


def screen(time_s, panel=(0, 0, 0), capture=False, grade=2):
    frame = np.full((360, 640, 3), panel, np.uint8)
    frame[PLACE] = 0 if grade is None else sample.picture(grade, time_s, 320)
    for line in range(4):
        cv2.putText(frame, f"Name, born 1970 {time_s:.1f}", (10, 30 + 24 * line), 0, 0.55, (255, 255, 255), 1)
    if capture:
        frame[180:340, 120:280] = sample.picture(3, 0, 160)
    return frame


def followed(frames):
    follow = PictureFollower("screen", None)
    return [
        follow(Decoded(index / 2, VideoFrame.from_ndarray(frame, format="rgb24"))) for index, frame in enumerate(frames)
    ]


@pytest.mark.parametrize("panel", [(0, 0, 0), (90, 90, 90), (255, 255, 255), (20, 40, 110), (150, 60, 50)])
def test_a_panel_of_any_colour_stays_out(panel):
    assert find_pictures(screen(0, panel)) == [BOX]
    assert followed(screen(index / 2, panel) for index in range(6))[-1].box == BOX


def test_a_capture_that_touches_the_picture_does_not_move_and_stays_out():
    frames = [screen(index / 2, capture=True, grade=None if 8 <= index < 40 else 2) for index in range(42)]
    assert all(view.box == BOX for view in followed(frames)[3:])


def test_a_still_that_is_all_picture_is_kept_whole():
    assert find_pictures(sample.picture(1, 3, 256)) == [pytest.approx((0, 0, 1, 1), abs=0.02)]


@pytest.mark.parametrize("gap", [0, 16])
def test_two_live_views_are_parted_and_a_reader_is_told_both_crops(gap, grader, tmp_path):
    views = (sample.picture(1, index / 5, 256) for index in range(50))
    path = write_video(
        tmp_path / "two.mp4", [np.hstack([view, np.zeros((256, gap, 3), np.uint8), view]) for view in views], 5
    )
    report = grader.analyse(path)
    assert "dual_view" in report.warning_codes
    crop = tuple(map(int, report.warnings[-1].split("--crop ")[1].rstrip(".").split(",")))
    assert crop == pytest.approx((256 + gap, 0, 256, 256), abs=8)
    assert "dual_view" not in grader.analyse(path, settings=Settings(crop=crop)).warning_codes


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (lambda picture: picture, None),
        (lambda picture: picture * 0, "no_signal"),
        (lambda picture: picture // 7, "dark"),
        (lambda picture: cv2.add(picture, (170, 170, 60, 0)), "glare"),
    ],
)
def test_exposure(change, state):
    assert exposure_fault(change(sample.picture(0, 1, 256))) == state


def with_live_inset(picture, time_s):
    picture = picture.copy()
    picture[160:, :96] = sample.picture(1, 5 * time_s, 96)
    return picture


@pytest.mark.parametrize(
    "recorded",
    [
        lambda picture, time_s: picture,
        lambda picture, time_s: jpeg(noise(picture, 6, int(10 * time_s)), 40),
        lambda picture, time_s: cv2.convertScaleAbs(picture, alpha=1 + 0.03 * np.sin(9 * time_s)),
        with_live_inset,
    ],
    ids=["clean", "grain", "flicker", "live inset"],
)
def test_a_freeze_is_told_from_a_steady_hand(recorded):
    def frozen(drift):
        is_frozen, picture, times = FreezeDetector(), sample.picture(2, 0, 256), np.arange(25) / 5
        moved = (
            cv2.warpAffine(picture, np.array([[1, 0, drift * t], [0, 1, 0]]), (256, 256), borderMode=cv2.BORDER_REFLECT)
            for t in times
        )
        return [is_frozen(recorded(each, time_s), time_s) for each, time_s in zip(moved, times, strict=True)]

    assert frozen(0) == [False] * 5 + [True] * 20 and not any(frozen(2))
