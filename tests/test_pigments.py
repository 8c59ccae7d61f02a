"""Dyed mucosa and narrow-band light get no grade, but they are in the body. A cool light is no dye."""

from functools import partial

import cv2
import numpy as np
import pytest
from helpers import command
from media import ON_SCREEN, on_screen, write_video
from PIL import Image

from benchmarks import pigments as benchmark
from benchmarks.pigments import narrow_band, sprayed
from streamer import Settings, sample
from streamer.gate import OUTSIDE, READABLE, assess
from streamer.picture.finding import find_picture
from streamer.pixels import Box, resize
from streamer.sources.stills import read_picture, read_still
from trainer.augment import degrade
from trainer.data.layouts import load_data

DRAWINGS = [sample.picture(1 + index % 3, 1.3 * index, 256) for index in range(8)]
UNGRADED = {"dye": partial(sprayed, depth=0.7), "other_light": partial(narrow_band, green=1.1)}


def under(state, pictures):
    rng = np.random.default_rng(0)
    return [UNGRADED[state](picture, rng) for picture in pictures]


def in_cool_light(picture):
    return degrade.tone(picture, (0.55, 1, 1.45))


@pytest.mark.parametrize("size", [(352, 288), (1920, 1080)])
@pytest.mark.parametrize("state", UNGRADED)
def test_the_gate_names_the_cause_at_any_resolution(state, size):
    assert {assess(resize(cv2.resize(each, size), 256, 256)) for each in under(state, DRAWINGS)} == {state}


def test_mucosa_that_a_cool_light_turns_blue_is_found_and_readable():
    for picture in map(in_cool_light, DRAWINGS):
        assert assess(picture) == READABLE
        assert find_picture(on_screen(picture)) == pytest.approx(ON_SCREEN, abs=0.03)


def test_dye_stays_dye_in_a_cool_light():
    assert {assess(degrade.tone(each, (0.88, 1, 1.25))) for each in under("dye", DRAWINGS)} == {"dye"}


@pytest.mark.parametrize("ink", [(255, 255, 255), (0, 255, 0), (0, 255, 255)])
def test_a_bluish_panel_of_text_is_not_taken_for_the_picture(ink):
    frame = (np.linspace(0.6, 1.2, 360)[:, None, None] * np.full((360, 640, 3), (70, 80, 100))).astype(np.uint8)
    for y in range(30, 350, 25):
        cv2.putText(frame, "ID 123456 NAME 1970-01-01 ROOM 3", (5, y), 0, 0.6, ink, 1, cv2.LINE_AA)
    frame[:, 400:] = 0
    assert find_picture(degrade.h264(degrade.noise(frame, 3), 22)) is None


def test_a_blue_drape_on_a_trolley_is_no_dye():
    room = np.full((256, 256, 3), (170, 170, 165), np.uint8)
    room[70:190, 50:230] = (60, 85, 170)
    room[200:206] = 60
    assert assess(degrade.noise(degrade.defocus(room, 1), 4)) == "not_endoscope"


@pytest.mark.parametrize("state", UNGRADED)
def test_a_live_procedure_goes_on_through_it(grader, tmp_path, state):
    frames = [sample.picture(2, step / 5, 256) for step in range(45)]
    frames[12:32] = under(state, frames[12:32])
    video = write_video(tmp_path / "video.mkv", list(map(on_screen, frames)), 5)
    (report,) = grader.watch(video, tmp_path / "out", Settings(replay=True, split_s=2)).values()
    assert set(report.unreadable_s) - {"gap"} == {state}


@pytest.mark.parametrize("state", UNGRADED)
def test_a_withdrawal_in_it_counts_as_examined_and_unseen(report_of, state):
    report = report_of([(100, 0), (300, state)])
    assert report.needs_reader and report.warnings[:2] == [
        "Coverage is poor: 100 s of the 400 s examined are readable.",
        "The examination ends with 300 s of dye or unusual light. Disease there would be missed.",
    ]
    assert any("trainer adapt" in warning for warning in report.warnings) == (state == "other_light")


@pytest.mark.parametrize(
    ("look", "said"),
    [
        ([(5, "dye")], "5 s were taken for dye"),
        ([(1, "not_endoscope"), (2, "other_light"), (1, "dye")], "4 s were taken for unusual light"),
        ([(2, "dye"), (1, 0), (2, "other_light")], None),
    ],
)
def test_a_closer_look_amid_the_examination_asks_for_a_reader(report_of, look, said):
    report = report_of([(100, 0), *look, (100, 0)])
    assert report.warnings == ([f"From 1:40, {said}, and not graded."] if said else [])
    assert report.needs_reader == bool(said)


def test_stills_in_another_light_are_told_the_remedy(tmp_path):
    Image.fromarray(under("other_light", DRAWINGS)[0]).save(tmp_path / "still.png")
    said = " ".join(command("streamer", "--images", tmp_path, "--out", tmp_path / "out").stdout.split())
    assert "taken for unusual light. Only white light is graded" in said


@pytest.mark.parametrize("state", UNGRADED)
@pytest.mark.parametrize("stills", ["hyperkvasir/polyps/*", "hyperkvasir/ulcerative*/*.jpg", "cp-child/A/*"])
def test_real_mucosa_is_seldom_taken_for_a_room(real_data, stills, state):
    pictures = [read_picture(path, 256) for path in sorted(real_data.glob(stills))[::4]]
    assert np.mean([assess(picture) in OUTSIDE for picture in under(state, pictures)]) < 0.15


@pytest.mark.parametrize("light", [(1, 1, 1), (1, 1.05, 0.7), (0.88, 1, 1.25)], ids=["white", "warm", "cool"])
def test_real_dye_is_named_from_near_and_in_any_light(real_data, light):
    frames = [degrade.tone(read_still(path), light) for path in real_data.glob("hyperkvasir-extra/dyed*/*")]
    views = [Box(edge, edge, 1 - edge, 1 - edge).cut(frame) for frame in frames for edge in (0, 0.1, 0.2, 0.3)]
    states = [assess(resize(view, 256, 256)) for view in views]
    assert states.count("dye") >= 0.8 * len(states) > 0 and set(states) <= {"dye", READABLE}


def test_the_benchmark_reads_every_plain_still_and_no_dyed_one(stills, capsys, monkeypatch):
    monkeypatch.setattr(benchmark, "LOOKS", {"none": benchmark.LOOKS["none"], "dyed": UNGRADED["dye"]})
    monkeypatch.setattr(benchmark, "stills_in", lambda data, folds: load_data(stills).stills[::4])
    folder = min(path for path in stills.iterdir() if path.is_dir())
    benchmark.main("default", str(stills), str(folder), str(folder), "0")
    plain, dyed = (row.split("|")[2].strip() for row in capsys.readouterr().out.splitlines()[-3:-1])
    assert (plain, dyed) == ("100%; 100%", "0%; 0%")
