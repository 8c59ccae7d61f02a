import numpy as np
import pytest
import torch
from scipy.special import softmax

from streamer.procedure.rule import HIGHEST, FittedRule, judge
from streamer.procedure.timeline import Looks
from trainer.evaluation.calibrate import calibrated, calibration_error, fit_temperature
from trainer.evaluation.levels import fit_rule, procedures_to_fit
from trainer.evaluation.metrics import figures, intervals
from trainer.evaluation.simulate import STEP_S, Procedure, compare_rules, simulate
from trainer.models.familiarity import Familiarity


def test_figures_by_hand():
    found = figures(np.array([0, 0, 1, 1, 2, 2, 1.5]), 0.1 + 0.6 * np.eye(4)[[0, 1, 1, 1, 2, 1, 3]])
    assert (found["stills"], found["accuracy"], found["remission_f1"], found["mes_0_f1"]) == (6, 0.6667, 0.8889, 0.6667)
    assert found["qwk"] == pytest.approx(1 - 2 / 6, abs=1e-4)
    assert found["per_grade"][1] == {
        "accuracy": 0.6667,
        "sensitivity": 1,
        "specificity": 0.5,
        "ppv": 0.5,
        "npv": 1,
        "f1": 0.6667,
        "auc": 0.75,
    }
    assert found["per_grade"][3]["sensitivity"] is None


def test_copies_of_a_patients_stills_do_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    grades, predicted, patients = rng.integers(4, size=40), rng.integers(4, size=40), [str(i) for i in range(40)]
    once = intervals(grades, predicted, patients)
    assert (
        once == intervals(np.tile(grades, 9), np.tile(predicted, 9), patients * 9)
        and once["qwk"][0] < 0 < once["qwk"][1]
    )


def test_calibration_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    true = 2 * rng.standard_normal((5000, 4))
    grades, logits = (true + rng.gumbel(size=true.shape)).argmax(1), 3 * true
    fitted = {"temperature": fit_temperature(logits, grades.astype(float)), "bias": [0] * 4}
    assert fitted["temperature"] == pytest.approx(3, rel=0.06)
    assert calibration_error(calibrated(logits, fitted), grades) < 0.03 < calibration_error(softmax(logits, 1), grades)


def test_unfamiliarity_passes_new_frames_of_the_same_kind_and_flags_a_shift():
    torch.manual_seed(0)
    scales = torch.logspace(0, -1.5, 64)
    familiarity, fresh = Familiarity.fit(torch.randn(600, 2, 64) * scales), torch.randn(500, 64) * scales
    assert (familiarity(fresh) > 1).float().mean() < 0.12 and (familiarity(fresh + 0.2) > 1).float().mean() > 0.9
    familiarity.move_to(fresh + 0.2)
    assert (familiarity(fresh + 0.2) > 1).float().mean() < 0.06


def test_only_lingering_views_outlast_a_patch():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), 40_000)
    predictions = probabilities, np.arange(40_000) % 4
    brief, lingering = (
        np.diff(
            np.flatnonzero(np.diff(next(simulate(*predictions, 1, (40,), lingering=each)).looks.probabilities[:, 0]))
        )
        * STEP_S
        for each in (False, True)
    )
    assert (brief.min(), brief.max()) == (1, 4) and 0.04 < (lingering > 5).mean() < 0.1
    assert lingering.mean() == pytest.approx(brief.mean(), rel=0.1)


def test_simulated_errors_defeat_the_maximum_and_the_mean_but_not_the_rule():
    rng, grades = np.random.default_rng(0), np.arange(800) % 4
    seen = grades + 0.3 * rng.standard_normal(800)
    predictions = softmax(-4 * (seen[:, None] - np.arange(4)) ** 2, 1), grades
    rule = fit_rule(procedures_to_fit(predictions[0][:, None], grades, 4), FittedRule())
    rows = {(row["case"], row["minutes"]): row for row in compare_rules(simulate(*predictions, 10, (2, 40)), rule)}
    for minutes in (2, 40):
        assert rows["MES 1", minutes]["too high"] <= 0.1 and rows["MES 1", minutes]["reader asked"] <= 0.2
        assert rows["MES 0 with 30 s of MES 3", minutes]["sustained"] == 1
    assert rows["MES 1", 40]["max"] == rows["MES 0 with 30 s of MES 3", 40]["mean"] == 0
    assert (np.diff(rule.levels, axis=0) <= 0).all() and (np.array(rule.levels[:2]) <= HIGHEST).all()


def test_a_fitted_rule_counts_a_patch_that_the_start_misses():
    healthy, moderate, severe = (0.9, 0.08, 0.01, 0.01), (0.02, 0.08, 0.85, 0.05), (0.005, 0.025, 0.39, 0.58)

    def procedure(middle, grade):
        rows = np.repeat([healthy, moderate, middle, moderate, healthy], [120, 15, 5, 15, 120], 0)
        return Procedure(Looks(np.arange(275.0), np.ones(275), rows), grade)

    procedures, start = [procedure(moderate, 2), procedure(severe, 3)], FittedRule()
    assert [judge(each.looks, start).mes for each in procedures] == [2, 2]
    assert [judge(each.looks, fit_rule(procedures * 3, start)).mes for each in procedures] == [2, 3]
    assert fit_rule([procedure(moderate, 2.5), procedure(severe, 3)] * 3, start) == start  # "2-3" is on neither side
