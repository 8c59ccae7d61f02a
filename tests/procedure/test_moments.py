"""The moments that a report gives a reader to check."""

import re
from itertools import pairwise

import numpy as np
import pytest
from helpers import write_log
from media import FPS, write_video

from streamer import Rule, Settings, rescore, sample
from streamer.procedure.moments import LENGTH_S, MOST
from streamer.record.review import Review, Span
from streamer.reports.page import page_context
from streamer.reports.publish import load_run

SEVERE = (0.005, 0.025, 0.39, 0.58)


def moments(folder):
    return [(m["grade"], m["start_s"], m["end_s"]) for m in load_run(folder)[1].worst_moments]


@pytest.mark.parametrize("fps", [1, 5, 30])
def test_a_patch_that_noise_keeps_from_counting_comes_first(tmp_path, fps):
    write_log(tmp_path, [*[(15, 0), (3, SEVERE)] * 40, (15, 0), (5, SEVERE), (15, 0)], fps=fps)
    assert load_run(tmp_path)[1].mes == 2
    assert moments(tmp_path)[0] == (3, 735, 740) and len(moments(tmp_path)) == MOST


def test_a_stretch_that_decided_the_grade_is_left_out_and_hides_no_other(tmp_path):
    write_log(tmp_path, [(100, 0), (12, 3), (100, 0), (5, SEVERE), (100, 0), (30, 1), (100, 0)])
    assert load_run(tmp_path)[1].evidence["start_s"] == 100
    assert moments(tmp_path)[0] == (3, 212, 217) and {grade for grade, *_ in moments(tmp_path)[1:]} == {1}


def test_a_worse_moment_inside_the_deciding_stretch_is_given(tmp_path):
    write_log(tmp_path, [(120, 0), (15, 2), (5, SEVERE), (15, 2), (120, 0)])
    assert moments(tmp_path) == [(3, 135, 140)]


@pytest.mark.parametrize(
    "script", [[(60, 0)], [(60, 2)], [(60, 3)], [(30, "dark")], [(30, 0), (9, "blur"), (1, 3), (9, "blur"), (30, 0)]]
)
def test_an_even_procedure_or_a_glimpse_has_none(tmp_path, script):
    assert moments(write_log(tmp_path, script)) == []


@pytest.mark.parametrize("seed", range(5))
def test_moments_lie_apart_and_state_their_own_frames(tmp_path, seed):
    rng = np.random.default_rng(seed)
    views = [tuple(rng.dirichlet([2, 0.6, 0.3, 0.2])) if rng.random() < 0.8 else "blur" for _ in range(100)]
    log, report = load_run(write_log(tmp_path, [(rng.integers(1, 8), view) for view in views]))
    assert report.worst_moments
    for moment in report.worst_moments:
        rows = log.readable & (log.times >= moment["start_s"]) & (log.times < moment["end_s"])
        mean = log.probabilities[rows, moment["grade"] :].sum(1).mean()
        assert 0.5 <= moment["probability"] == pytest.approx(mean, abs=2e-3)
        assert moment["end_s"] - moment["start_s"] <= LENGTH_S + 1e-6
    in_order = sorted(report.worst_moments, key=lambda moment: moment["start_s"])
    assert all(before["end_s"] < after["start_s"] for before, after in pairwise(in_order))


@pytest.mark.parametrize("pictures", [True, False])
def test_the_page_shows_a_moment_until_a_reader_excludes_it(grader, tmp_path, pictures):
    video = write_video(tmp_path / "patch.mp4", list(sample.frames(((6, 0), (5, 3), (5, 0)), FPS)))
    grader.analyse(video, tmp_path, Settings(pictures=pictures, fps=2))
    assert rescore(tmp_path, Rule(sustain_s=10)).mes == 0
    section = re.search(r'<section class="moments">.*?</section>', (tmp_path / "report.html").read_text(), re.S)[0]
    assert "0:06" in section and "MES 3" in section and section.count("<img") == pictures
    excluded = Review(exclusions=[Span(6, 11, "biopsy")])
    assert page_context(tmp_path, *load_run(tmp_path), excluded)["moments"] == []


@pytest.mark.parametrize("fps", [0.5, 1, 5, 30])
@pytest.mark.parametrize("after", [[], [(2, 3), (120, 0)], [(120, 0)]])
def test_a_lesion_that_is_frozen_for_a_photograph_comes_first_and_asks_for_a_reader(report_of, fps, after):
    report = report_of([(120, 0), (2, 3), (6, "frozen"), *after], fps=fps)
    assert (report.mes, report.worst_moments[0]["grade"], report.worst_moments[0]["end_s"]) == (0, 3, 122)
    assert report.needs_reader and any("frozen on what may be worse" in each for each in report.warnings)


@pytest.mark.parametrize(("usual", "frozen_on"), [(0, 0), (0, 1), (2, 2), (3, 2), (0, "blur")])
def test_a_freeze_on_nothing_worse_asks_for_none(report_of, usual, frozen_on):
    assert not report_of([(120, usual), (1, frozen_on), (6, "frozen"), (120, usual)]).needs_reader


def test_each_frozen_lesion_is_given_once_and_the_worst_first(report_of):
    flicker = [(1, 3), (0.4, "frozen"), (1, 3), (3, "frozen")]
    report = report_of([(60, 0), (1, 2), (3, "frozen"), (60, 0), *flicker, (60, 0)])
    assert [(each["grade"], each["start_s"]) for each in report.worst_moments] == [(3, 124), (2, 60)]
    assert "at 2:04 (MES 3), 1:00 (MES 2)." in report.warnings[-1]


@pytest.mark.parametrize("fps", [2, None])
def test_the_page_shows_the_frozen_picture_until_a_reader_excludes_it(grader, tmp_path, fps):
    healthy, severe = (list(sample.frames(((seconds, grade),), FPS)) for seconds, grade in ((8.3, 0), (1, 3)))
    video = write_video(tmp_path / "photograph.mp4", [*healthy, *severe[:1] * 5 * FPS, *healthy])
    report = grader.analyse(video, tmp_path, Settings(fps=fps))
    assert report.mes < 3 and any("at 0:08 (MES 3)" in warning for warning in report.warnings)
    moment, picture = page_context(tmp_path, *load_run(tmp_path), None)["moments"][0]
    assert moment.grade == 3 and picture in (tmp_path / "report.html").read_text()
    excluded = Review(exclusions=[Span(8, 14, "biopsy")])
    assert all(moment.grade < 3 for moment, _ in page_context(tmp_path, *load_run(tmp_path), excluded)["moments"])
