"""The grade that is shown for each frame, and what the views before it may change."""

import numpy as np
import pytest
from helpers import likely, rows_in, write_log

from streamer import GraderError, Rule, rescore
from streamer.model.loaded import Model
from streamer.procedure.rule import FittedRule
from streamer.procedure.smoothing import ShownGrade
from streamer.reports.run import StoredRun

MILD, MODERATE = (0.2, 0.65, 0.14, 0.01), (0.02, 0.2, 0.68, 0.1)
LEANS_MODERATE, LEANS_MILD = (0.08, 0.37, 0.52, 0.03), (0.05, 0.52, 0.4, 0.03)


@pytest.fixture
def shown(tmp_path):
    """The grades from a time on."""

    def grades(script, from_s, fps=5, **rule):
        rescore(write_log(tmp_path, script, fps), Rule(**rule))
        log = StoredRun(tmp_path).timeline
        return log.grades[log.readable & (log.times >= from_s)]

    return grades


def random_views(seed):
    rng = np.random.default_rng(seed)
    views = rng.dirichlet(rng.uniform(0.1, 2, 4), 150).repeat(rng.integers(1, 12, 150), 0)
    return np.cumsum(rng.choice([0.04, 0.2, 0.2, 0.2, 3], len(views))), views


@pytest.mark.parametrize("fps", [1, 5, 30])
@pytest.mark.parametrize(("around", "view", "grade"), [(MILD, LEANS_MODERATE, 1), (MODERATE, LEANS_MILD, 2)])
def test_a_close_call_follows_the_views_before_it(shown, around, view, grade, fps):
    assert set(shown([(30, around), (4, view)], 31, fps)) == {grade}
    assert set(shown([(30, around), (4, view)], 31, fps, context_s=0)) == {3 - grade}


@pytest.mark.parametrize("before", range(4))
@pytest.mark.parametrize("grade", range(4))
def test_a_sure_view_shows_within_a_second_after_any_other(shown, before, grade):
    assert set(shown([(120, likely(before, 0.99)), (3, likely(grade, 0.85))], 121)) == {grade}


def test_a_change_of_grade_shows_after_the_same_few_seconds_at_any_rate(shown):
    late_s = [(shown([(120, MILD), (30, MODERATE)], 120, fps) == 1).sum() / fps for fps in (2, 5, 60)]
    assert max(late_s) < 6 and np.ptp(late_s) < 0.75


def test_a_close_call_that_lasts_is_believed(shown):
    assert set(shown([(120, MILD), (90, LEANS_MODERATE)], 180)) == {2}


@pytest.mark.parametrize(("between", "grade"), [((5, "blur"), 1), ((300, "blur"), 2), ((1, "gap"), 2)])
def test_context_outlasts_a_blur_but_not_minutes_or_a_lost_feed(shown, between, grade):
    assert set(shown([(30, MILD), between, (2, LEANS_MODERATE)], 30)) == {grade}


@pytest.mark.parametrize("seed", range(5))
def test_context_hides_nothing_severe_or_sure_and_adds_no_confidence(seed):
    follow, alone, changed = ShownGrade(FittedRule()), ShownGrade(FittedRule(context_s=0)), 0
    times, views = random_views(seed)
    for time_s, view in zip(times, views, strict=True):
        mean = views[(times > time_s - 1 + 1e-6) & (times <= time_s)].mean(0)
        grade, probability = follow(time_s, view)
        assert alone(time_s, view) == (mean.argmax(), pytest.approx(mean.max()))
        assert probability == pytest.approx(mean[grade])
        assert max(mean[:grade].sum(), mean[grade + 1 :].sum()) < 0.8
        assert grade == 3 or mean.argmax() < 3
        changed += grade != mean.argmax()
    assert changed


def test_the_first_frame_has_its_own_grade():
    views = np.random.default_rng(0).dirichlet(np.full(4, 20), 200)
    assert [ShownGrade(FittedRule())(0, view)[0] for view in views] == views.argmax(1).tolist()


def test_context_changes_the_burden_and_never_the_procedures_grade(tmp_path):
    write_log(tmp_path, [(20, MILD), (3, LEANS_MODERATE)] * 5 + [(8, likely(2))])
    alone, report = (rescore(tmp_path, Rule(context_s=seconds)) for seconds in (0, 60))
    assert alone.seconds_per_grade[2] > 18 and report.seconds_per_grade[2] == pytest.approx(8, abs=1)
    for key in ("mes", "confidence", "warnings", "evidence", "worst_moments"):
        assert getattr(report, key) == getattr(alone, key)


def test_a_run_logs_the_grades_that_a_rescore_gives(grader, video, tmp_path, monkeypatch):
    views = iter(np.repeat([MILD, LEANS_MODERATE], [20, 1000], 0))

    def predict(model, squares, on_card=(), real=Model.predict):
        return real(model, squares)._replace(probabilities=np.array([next(views) for _ in squares]))

    monkeypatch.setattr(Model, "predict", predict)
    monkeypatch.setattr(grader._model, "threads", 1)
    readings = []
    grader.analyse(video, tmp_path, on_frame=readings.append)
    logged = [int(row["grade"] or -1) for row in rows_in(tmp_path)]
    last = [reading for reading in readings if reading.grade is not None][-1]
    assert (last.grade, last.confidence, last.probabilities) == (1, 0.37, LEANS_MODERATE)
    rescore(tmp_path, Rule())
    assert StoredRun(tmp_path).timeline.grades.tolist() == logged


@pytest.mark.parametrize("seconds", [-1, float("inf"), float("nan")])
def test_an_impossible_context_is_refused(seconds):
    with pytest.raises(GraderError, match="context_s must be a number from 0"):
        Rule(context_s=seconds)
