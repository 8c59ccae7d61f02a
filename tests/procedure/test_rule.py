"""The procedure's grade: what it promises for any footage, and the cases that users reported."""

import numpy as np
import pytest
from helpers import likely, report_in, write_log
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer import GraderError, Rule, rescore
from streamer.model.bundle import Bundle
from streamer.procedure.rule import FittedRule, judge
from streamer.procedure.so_far import GradeSoFar
from streamer.procedure.timeline import Looks
from streamer.reports.run import StoredRun

RULES = st.sampled_from([FittedRule(), Bundle.load().rule])
SEEDS = st.integers(0, 2**32)
quick = settings(max_examples=150, deadline=None, derandomize=True)


def footage(rng, least_s=2, most_s=200):
    """Views of any length and any sureness, at any frame rate."""
    step_s, usual = rng.choice([0.04, 0.2, 1.0]), rng.dirichlet([0.4] * 4)
    count = int(np.ceil(rng.uniform(least_s, most_s) / step_s))
    views = rng.dirichlet(0.05 + usual * rng.uniform(0.5, 8), count)
    return np.repeat(views, np.ceil(rng.uniform(0.1, 5, count) / step_s).astype(int), 0)[:count], step_s


def grade_of(probabilities, step_s, rule):
    count = len(probabilities)
    return judge(Looks(np.arange(count) * step_s, np.full(count, step_s), probabilities), rule)


@quick
@given(SEEDS, RULES)
def test_raising_any_frames_severity_never_lowers_the_grade(seed, rule):
    probabilities, step_s = footage(rng := np.random.default_rng(seed))
    raised, low = probabilities.copy(), rng.integers(3)
    moved = raised[:, low] * rng.random(len(raised)) * (rng.random(len(raised)) < rng.random())
    raised[:, low] -= moved
    raised[:, rng.integers(low + 1, 4)] += moved
    assert grade_of(raised, step_s, rule).mes >= grade_of(probabilities, step_s, rule).mes


@quick
@given(SEEDS, RULES)
def test_past_twenty_seconds_more_footage_never_lowers_it(seed, rule):
    probabilities, step_s = footage(rng := np.random.default_rng(seed), least_s=20, most_s=60)
    before, after = (footage(rng, 0.1, 300)[0] for _ in range(2))
    assert (
        grade_of(np.vstack([before, probabilities, after]), step_s, rule).mes
        >= grade_of(probabilities, step_s, rule).mes
    )


@quick
@given(SEEDS, RULES, st.integers(1, 3))
def test_four_seconds_of_a_sure_grade_always_count(seed, rule, grade):
    probabilities, step_s = footage(rng := np.random.default_rng(seed), most_s=600)
    marked = np.insert(probabilities, rng.integers(len(probabilities)), [likely(grade)] * round(4 / step_s), 0)
    assert grade_of(marked, step_s, rule).mes >= grade


@quick
@given(SEEDS, RULES)
def test_the_probabilities_sum_to_one_and_the_grade_is_their_median(seed, rule):
    verdict = grade_of(*footage(np.random.default_rng(seed)), rule)
    assert sum(verdict.probabilities) == pytest.approx(1) and min(verdict.probabilities) >= 0
    assert sum(verdict.probabilities[verdict.mes :]) > 0.5 > sum(verdict.probabilities[verdict.mes + 1 :])


@settings(quick, max_examples=25)
@given(SEEDS, st.sampled_from(["sustained", "max", "share", "mean"]))
def test_the_live_grade_so_far_is_the_reports(seed, kind):
    probabilities = footage(np.random.default_rng(seed), 30, 300)[0][:401:2]
    so_far = GradeSoFar(rule := FittedRule(kind=kind))
    shown = [so_far(float(index), "readable", tuple(row)) for index, row in enumerate(probabilities)]
    assert shown[0] is None and shown[-1] == grade_of(probabilities, 1.0, rule).mes


@pytest.mark.parametrize(
    "script",
    [
        [(60, 1), (4, 3), (56, 1)],
        [(20, 1), (4, 3), (20, 1), (4, 3), (12, 1)],
        [(56, 1), (4, 3)] * 6,
        [(56, 0), (4, 3)] * 8 + [(30, 0), (5, 3), (25, 0)],
        [(30, 0), *[(1, 3), (7, "red_out")] * 6, (30, 0)],
        [(4, 3), (100, "stool")],
    ],
    ids=["once", "twice", "each minute", "each minute and a patch", "glimpses", "all else hidden"],
)
def test_severe_disease_counts_however_often_it_is_seen(script, report_of):
    report = report_of(script)
    assert report.mes == 3 and not report.remission["mes_0_or_1"] and report.evidence["grade"] == 3


@pytest.mark.parametrize("grade", range(4))
@pytest.mark.parametrize("seconds", [10, 30, 600])
def test_a_plain_procedure_needs_no_reader(grade, seconds, report_of):
    report = report_of([(seconds, grade)], rule=vars(Bundle.load().rule))
    assert (report.mes, report.warnings, report.rival) == (grade, [], None)
    assert report.confidence == report.probabilities[grade] > 0.75


def test_a_stray_second_does_not_count(report_of):
    assert report_of([(60, 0), (1, 3), (60, 0)]).mes == 0


def test_a_borderline_grade_names_its_rival(report_of):
    report = report_of([(120, [0.02, 0.45, 0.5, 0.03])])
    assert {report.mes, report.rival} == {1, 2} and report.warning_codes == ["borderline"]
    assert "MES 1 has" in report.warnings[0] and "MES 2 has" in report.warnings[0]


def test_a_frozen_view_counts_as_one_look_however_long_it_is_held(report_of):
    short, long = (report_of([(30, 0), (1, 3), (held_s, "frozen"), (30, 0)]) for held_s in (2, 200))
    assert short.mes == long.mes == 3 and short.probabilities == long.probabilities
    assert len(long.examinations) == 1 and long.readable_s == 61
    assert report_of([(30, 0), (1, [0.4, 0.1, 0.1, 0.4]), (200, "frozen"), (30, 0)]).mes == 0


def test_a_change_to_the_rule_changes_only_what_it_names(tmp_path):
    fitted = FittedRule(levels=((0.8, 0.8, 0.8), (0.7, 0.7, 0.7), (0.6, 0.6, 0.6)))
    write_log(tmp_path, [(30, 0), (4, 3), (30, 0)], rule=vars(fitted))
    assert rescore(tmp_path).mes == 3 and rescore(tmp_path, Rule(sustain_s=8)).mes == 0
    assert rescore(tmp_path, Rule(kind="max")).mes == 3
    assert StoredRun(tmp_path).metadata.fitted_rule() == FittedRule(levels=fitted.levels, sustain_s=8, kind="max")
    assert report_in(tmp_path)["rule"]["sustain_s"] == 8


def test_a_long_window_never_counts_less_than_sustain_s(report_of):
    assert report_of([(60, 0), (20, 3), (60, 0)], rule={"sustain_s": 30}).mes == 0


@pytest.mark.parametrize("wrong", [{"kind": "median"}, {"sustain_s": 0}, {"levels": (0.5, 0.5, 0.5)}, {"share": 2}])
def test_a_wrong_value_is_refused_at_once(wrong):
    with pytest.raises(GraderError, match=next(iter(wrong))):
        Rule(**wrong)
