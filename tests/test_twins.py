"""Of two like views on a screen one is graded, and the report names both."""

import re

import numpy as np
import pytest
from helpers import command, rows_in
from media import write_video
from PIL import Image

from benchmarks import twins
from benchmarks.screens import HEIGHT, WIDTH, box_at, draw
from streamer import Settings, rescore, sample
from streamer.picture.doubled import first_view
from streamer.picture.finding import THUMBNAIL, box_of
from streamer.pixels import WHOLE, resize
from streamer.sources.stills import read_picture, read_still
from trainer.augment import degrade

LEFT, RIGHT, SMALL = (20, 120, 450, 400), (490, 120, 450, 400), (600, 300, 250, 220)
WARNING = "two moving pictures"


def view(grade, index):
    return sample.picture(grade, index / 5, twins.SIDE)


def warning_of(report):
    return next((warning for warning in report.warnings if WARNING in warning), None)


@pytest.mark.parametrize("field", twins.FIELDS)
def test_views_that_touch_are_parted_on_random_screens(field):
    assert twins.in_stills(field, [view(grade, index) for grade in range(4) for index in range(0, 30, 6)]) == [1, 1]


@pytest.mark.parametrize("turns", range(4))
def test_the_crop_in_the_warning_grades_the_other_view(grader, tmp_path, turns):
    frames = [np.rot90(draw([LEFT, RIGHT], [view(0, at), view(3, at)], (0, 0, 0)), -turns) for at in range(50)]
    video = write_video(
        tmp_path / "two.mov", frames, 5, setup=lambda _, stream: stream.set_display_rotation(90 * turns)
    )
    report = grader.analyse(video, tmp_path / "out")
    assert report.needs_reader and warning_of(rescore(tmp_path / "out")) == warning_of(report)
    crops = [tuple(map(int, crop.split(","))) for crop in re.findall(r"\d+(?:,\d+){3}", warning_of(report))]
    other = grader.analyse(video, tmp_path / "other", Settings(crop=crops[1]))
    assert warning_of(other) is None and {report.mes, other.mes} == {0, 3}
    for crop, mes in zip(crops, (report.mes, other.mes), strict=True):
        assert twins.is_one_of(box_of("", crop, WIDTH, HEIGHT), [box_at(RIGHT if mes else LEFT)])


def test_a_live_feed_that_turns_to_two_views_is_warned_of(grader, tmp_path):
    show, _ = twins.twin_screen("round", np.random.default_rng(0))
    frames = [draw([LEFT], [view(0, at)], (0, 0, 0)) if at < 10 else show(view(0, at)) for at in range(45)]
    (report,) = grader.watch(write_video(tmp_path / "feed.mp4", frames, 5), tmp_path, Settings(replay=True)).values()
    assert warning_of(report)


@pytest.mark.parametrize(
    "beside",
    [
        pytest.param(lambda at: (RIGHT, view(3, 0)), id="a capture"),
        pytest.param(lambda at: (RIGHT, view(3, at // 10)), id="new captures"),
        pytest.param(lambda at: (SMALL, view(0, at)), id="a sub-screen"),
        pytest.param(lambda at: (RIGHT, view(3, at) * (20 <= at < 30)), id="a second view, briefly"),
    ],
)
def test_what_has_a_lesser_claim_gives_no_warning(grader, tmp_path, beside):
    frames = [draw(*zip((LEFT, view(0, at)), beside(at), strict=True), (0, 0, 0)) for at in range(60)]
    assert warning_of(grader.analyse(write_video(tmp_path / "screen.mp4", frames, 5), tmp_path / "out")) is None


def test_a_doubled_still_gets_the_grade_of_one_view_and_is_named(tmp_path):
    for grade in (0, 3):
        Image.fromarray(np.hstack([view(grade, 0) * twins.FIELDS["round"]] * 2)).save(tmp_path / f"{grade}.png")
    result = command("streamer", "--images", tmp_path, "--out", tmp_path / "out")
    assert result.stderr.count("it shows several pictures") == 2
    assert [row["grade"] for row in rows_in(tmp_path / "out", "images.csv")] == ["0", "3"]


@pytest.mark.parametrize("pattern", [np.zeros((1, 1)), np.arange(192)[None] // 8 % 2, np.arange(192)[:, None] % 2])
def test_a_blank_or_striped_picture_is_not_halved(pattern):
    picture = np.full((192, 192, 3), (180, 90, 70), np.uint8) + (30 * pattern[..., None]).astype(np.uint8)
    assert first_view(picture, WHOLE) == WHOLE


@pytest.mark.parametrize("stills", ["hyperkvasir/*/*.jpg", "hyperkvasir-extra/*/*.jpg", "cp-child/*/*"])
def test_no_real_still_is_halved(real_data, stills):
    small = [resize(read_still(path), THUMBNAIL, THUMBNAIL) for path in real_data.glob(stills)]
    assert {first_view(each, WHOLE) for picture in small for each in (picture, degrade.jpeg(picture, 10))} == {WHOLE}


@pytest.mark.parametrize("field", twins.FIELDS)
def test_real_mucosa_shown_twice_is_warned_of(real_data, field):
    pictures = [read_picture(path, twins.SIDE) for path in sorted(real_data.glob("hyperkvasir/*grade-3/*.jpg"))]
    on_one_view, warned = twins.in_video(field, pictures, videos=3)
    assert on_one_view >= 0.9 and warned == 1
