"""The moments that a report gives a reader to check."""

import re
from itertools import pairwise

import numpy as np
import pytest
from helpers import write_log
from media import FPS, write_video

from streamer import Rule, Settings, rescore, sample
from streamer.procedure.moments import LENGTH_S, MOST
from streamer.reports.run import StoredRun

SEVERE = (0.005, 0.025, 0.39, 0.58)
MODEST = (0.1, 0.1, 0.25, 0.55)


def moments(folder):
    return [(m["grade"], m["start_s"], m["end_s"]) for m in StoredRun(folder).report.worst_moments]


@pytest.mark.parametrize("fps", [1, 5, 30])
def test_the_worst_patch_that_does_not_count_comes_first(tmp_path, fps):
    write_log(tmp_path, [*[(25, 0), (3, MODEST)] * 20, (25, 0), (4, MODEST), (25, 0)], fps=fps)
    assert StoredRun(tmp_path).report.mes == 0
    assert moments(tmp_path)[0][1] <= 587 < moments(tmp_path)[0][2] and len(moments(tmp_path)) == MOST


def test_a_stretch_that_decided_the_grade_is_left_out_and_hides_no_other(tmp_path):
    write_log(tmp_path, [(100, 0), (12, 3), (100, 0), (5, SEVERE), (100, 0), (30, 1), (100, 0)])
    assert StoredRun(tmp_path).report.evidence["start_s"] == 100
    assert (3, 212, 217) in moments(tmp_path) and all(start_s >= 103 for _, start_s, _ in moments(tmp_path))


def test_a_worse_moment_inside_the_deciding_stretch_is_given(tmp_path):
    write_log(tmp_path, [(120, 0), (15, 2), (5, SEVERE), (15, 2), (120, 0)])
    assert moments(tmp_path)[0] == (3, 135, 140)


@pytest.mark.parametrize(
    "script", [[(60, 0)], [(60, 2)], [(60, 3)], [(30, "dark")], [(30, 0), (9, "blur"), (1, 3), (9, "blur"), (30, 0)]]
)
def test_an_even_procedure_or_a_glimpse_has_none(tmp_path, script):
    assert moments(write_log(tmp_path, script)) == []


@pytest.mark.parametrize("seed", range(5))
def test_moments_lie_apart_and_state_their_own_frames(tmp_path, seed):
    rng = np.random.default_rng(seed)
    views = [tuple(rng.dirichlet([2, 0.6, 0.3, 0.2])) if rng.random() < 0.8 else "blur" for _ in range(100)]
    run = StoredRun(write_log(tmp_path, [(rng.integers(1, 8), view) for view in views]))
    log, report = run.timeline, run.report
    assert report.worst_moments
    for moment in report.worst_moments:
        rows = log.readable & (log.times >= moment["start_s"]) & (log.times < moment["end_s"])
        mean = log.probabilities[rows, moment["grade"] :].sum(1).mean()
        assert 0.5 <= moment["probability"] == pytest.approx(mean, abs=2e-3)
        assert moment["end_s"] - moment["start_s"] <= LENGTH_S + 1e-6
    in_order = sorted(report.worst_moments, key=lambda moment: moment["start_s"])
    assert all(before["end_s"] < after["start_s"] for before, after in pairwise(in_order))


@pytest.mark.parametrize("pictures", [True, False])
def test_the_page_shows_a_moment(grader, tmp_path, pictures):
    video = write_video(tmp_path / "patch.mp4", list(sample.frames(((6, 0), (5, 3), (5, 0)), FPS)))
    grader.analyse(video, tmp_path, Settings(pictures=pictures, fps=2))
    assert rescore(tmp_path, Rule(sustain_s=10)).mes == 0
    section = re.search(r'<section class="moments">.*?</section>', (tmp_path / "report.html").read_text(), re.S)[0]
    assert "0:06" in section and "MES 3" in section and section.count("<img") == pictures


def test_the_page_shows_the_view_on_which_the_picture_was_frozen(grader, tmp_path):
    healthy, severe = (list(sample.frames(((seconds, grade),), FPS)) for seconds, grade in ((8.3, 0), (1, 3)))
    report = grader.analyse(
        write_video(tmp_path / "photograph.mp4", [*healthy, *severe[:1] * 5 * FPS, *healthy]), tmp_path
    )
    assert report.mes == 3 and 8 < report.evidence["start_s"] < 10 and report.unreadable_s["frozen"] > 3.5
    assert re.search(r'<figure data-time="[89]\.', (tmp_path / "report.html").read_text())
