"""Fit the procedure rule: its levels, and the weights that give a procedure's probabilities."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, combinations_with_replacement

import numpy as np
from sklearn.linear_model import LogisticRegression

from streamer.grades import GRADES
from streamer.procedure.rule import HIGHEST, FittedRule, scan

from .simulate import Procedure, alike, simulate

LEAST_STILLS = 10  # of each grade, to simulate procedures from
_LEVELS = np.arange(0.3, 0.97, 0.025).round(3)
_MISS = 1.25  # a grade that is too low costs this many times one that is too high
_PULL = 0.02  # the gain in accuracy that moving a level by 1 must bring, so that few procedures change little
_LEAST_SIDE, _LEAST_TO_CALIBRATE = 3, 100  # procedures that reach a grade, and that don't


def procedures_to_fit(views: np.ndarray, grades: np.ndarray, repeats: int = 30) -> Iterable[Procedure]:
    """None where a grade has too few stills. In half, errors recur, as they do within one patient."""
    if any((grades == grade).sum() < LEAST_STILLS for grade in GRADES):
        return ()
    minutes = (0.2, 0.6, 2, 10, 40)
    return chain(simulate(views, grades, repeats, minutes), alike(views, grades, repeats, minutes))


def fit_rule(procedures: Iterable[Procedure], start: FittedRule) -> FittedRule:
    """For each grade, the three levels that best tell which procedures reach it. "1-2" is right as either."""
    if not (cases := [(scan(each.looks, start), each.grade, each.weight) for each in procedures]):
        return start
    scans = [found for found, _, _ in cases]
    truth, weights = np.array([(grade, weight) for _, grade, weight in cases]).T
    weights /= weights.sum()
    means, clips = np.array([each.padded for each in scans]), np.array([each.clip for each in scans])
    levels = np.array(start.levels)

    def cost(column: int, tried: tuple[float, ...]) -> float:
        reached = (means[..., column] >= tried).any(1) | (clips[:, column] >= 1)
        errors = _MISS * (~reached & (truth >= column + 1)) + (reached & (truth <= column))
        return float(weights @ errors + _PULL * np.abs(np.subtract(tried, levels[:, column])).sum())

    sides = [min((truth >= grade).sum(), (truth <= grade - 1).sum()) for grade in (1, 2, 3)]
    for column, highest in enumerate(zip(*HIGHEST, strict=True)):
        if sides[column] >= _LEAST_SIDE:
            values = sorted({*highest, *levels[:, column], *_LEVELS}, reverse=True)
            ordered = combinations_with_replacement(values, 3)  # a longer window never needs more
            tries = (each for each in ordered if each[0] <= highest[0] and each[1] <= highest[1])
            levels[:, column] = min(tries, key=partial(cost, column))

    fitted, evidence = np.array(start.weights), np.array([each.evidence for each in scans])
    for column, grade in enumerate((1, 2, 3)):
        if sides[column] >= _LEAST_TO_CALIBRATE:
            decided = truth != grade - 0.5
            fit = LogisticRegression(C=0.1, max_iter=500).fit(
                evidence[decided, column, :-1], truth[decided] >= grade, len(truth) * weights[decided]
            )
            fitted[column] = [*fit.coef_[0], *fit.intercept_]
    return replace(start, levels=levels.round(3).tolist(), weights=fitted.round(3).tolist())
