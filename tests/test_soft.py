"""A soft recording is graded too low, so its report says so and asks for a reader."""

import cv2
import numpy as np
import pytest
from helpers import likely
from media import write_video

from benchmarks import soft as benchmark
from benchmarks.sites import LOOKS
from streamer import Settings, rescore, sample
from streamer.gate import READABLE, assess, is_soft
from streamer.sources.stills import read_picture
from trainer.augment import degrade
from trainer.data.layouts import load_data


def warns(report):
    return any("picture is soft" in warning for warning in report.warnings)


@pytest.mark.parametrize(("grade", "soft", "asks"), [(0, 900, True), (2, 501, True), (0, 500, False), (3, 1000, False)])
def test_a_reader_is_asked_where_most_readable_frames_are_soft_and_the_grade_could_be_worse(
    report_of, grade, soft, asks
):
    report = report_of([(200, likely(grade, 0.97)), (40, "blur")], soft=soft)
    assert (report.mes, warns(report), report.needs_reader) == (grade, asks, asks)


@pytest.mark.parametrize("side", [256, 480, 1080])
@pytest.mark.parametrize("contrast", [1, 0.6])
def test_softness_depends_on_neither_resolution_nor_contrast(side, contrast):
    for step in range(4):
        picture = cv2.convertScaleAbs(sample.picture(2, 1.7 * step, side), alpha=contrast, beta=100 * (1 - contrast))
        assert not is_soft(picture) and is_soft(degrade.defocus(picture, side / 130))


@pytest.mark.parametrize("settings", [Settings(), Settings(fps=None, pictures=False)])
@pytest.mark.parametrize(("soft_s", "said"), [(2, False), (8, True)])
def test_a_recording_that_is_mostly_out_of_focus_is_reported(grader, tmp_path, settings, soft_s, said):
    frames = [sample.picture(2, step / 6, 256) for step in range(60)]
    frames[: 6 * soft_s] = [degrade.defocus(frame, 2) for frame in frames[: 6 * soft_s]]
    report = grader.analyse(write_video(tmp_path / "video.mkv", frames, 6), tmp_path / "out", settings)
    assert report.readable_s == pytest.approx(10, abs=0.01)
    assert warns(report) == warns(rescore(tmp_path / "out")) == said
    assert ("soft in 80%" in (tmp_path / "out" / "report.html").read_text()) == said


@pytest.mark.parametrize("stills", ["hyperkvasir/polyps/*", "hyperkvasir/ulcerative*/*.jpg", "cp-child/B/*"])
def test_real_stills_are_soft_when_washed_out_and_not_before(real_data, stills):
    pictures = [read_picture(path, 256) for path in sorted(real_data.glob(stills))[::4]]
    washed = [each for each in map(LOOKS["washed out"], pictures) if assess(each) == READABLE]
    assert np.mean(list(map(is_soft, pictures))) < 0.1 and np.mean(list(map(is_soft, washed))) > 0.8


def test_the_benchmark_counts_the_low_grades_that_come_with_a_warning(monkeypatch):
    monkeypatch.setattr(benchmark, "REPEATS", 1)
    grades = np.repeat(range(4), 8)
    blind = np.array([likely(0, 0.97)] * len(grades))
    warned, silent = (benchmark.procedure_figures(blind, np.full(len(grades), each), grades) for each in (1, 0))
    assert warned["procedures too low"] == silent["procedures too low"] == "95%"
    assert (warned["of those, warned"], silent["of those, warned"]) == ("100%", "0%")


def test_the_benchmark_reads_every_sharp_still(stills, capsys, monkeypatch):
    monkeypatch.setattr(benchmark, "REPEATS", 1)
    monkeypatch.setattr(benchmark, "LOOKS", {"none": benchmark.LOOKS["none"]})
    monkeypatch.setattr(benchmark, "stills_in", lambda data, folds: load_data(stills).stills)
    benchmark.main("default", str(stills), "0")
    assert capsys.readouterr().out.splitlines()[-1].split("|")[2].strip() == "100%"
