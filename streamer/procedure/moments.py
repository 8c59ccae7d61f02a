"""The few seconds that look worse than most of a procedure, for a reader to check.

In a long procedure, a model's worst errors look like a brief patch, so no rule can count every patch. It still ranks
among the worst-looking moments, and a reader needs only a glance at each.
"""

from dataclasses import dataclass

import numpy as np

from streamer.grades import GRADES

from .rule import Verdict
from .timeline import Looks

MOST = 6
LENGTH_S = 5.0
_LEAST_S = 2.0  # of readable time in one
_APART_S = 5.0  # or one long view would take several places


@dataclass(frozen=True)
class Moment:
    grade: int  # the worst that is likelier than not
    start_s: float
    end_s: float
    probability: float  # mean, of this grade or worse


def worst_moments(looks: Looks, verdict: Verdict) -> list[Moment]:
    """By how far, and for how long, the expected grade lies above the procedure's usual one.

    They are not held against the verdict, since a wrong view that raised it would then hide a true patch.
    """
    times, spans, probabilities = looks
    stops = np.searchsorted(times, times + LENGTH_S - 1e-6)
    ends = (times + spans)[stops - 1]
    totals = np.vstack([np.zeros(len(GRADES)), np.cumsum(probabilities * spans[:, None], 0)])
    seconds = totals[stops] - totals[:-1]  # of each grade, in the moment that starts at each frame
    grades, usual = _grade(seconds), _grade(totals[-1])
    excess = (seconds @ np.subtract(GRADES, usual)).round(6)  # of equal ones, the first wins
    free = (seconds.sum(1) >= _LEAST_S - 1e-3) & (grades > usual)
    if decided := verdict.stretch:  # the report shows that already
        free &= (ends <= decided.start_s) | (times >= decided.end_s) | (grades > verdict.mes)
    moments: list[Moment] = []
    while free.any() and len(moments) < MOST:
        row = np.where(free, excess, -np.inf).argmax()
        probability = seconds[row, grades[row] :].sum() / seconds[row].sum()
        moments.append(Moment(int(grades[row]), float(times[row]), float(ends[row]), float(probability)))
        free &= _apart(times, ends, moments[-1])
    return moments


def _apart(start_s: float | np.ndarray, end_s: float | np.ndarray, moment: Moment) -> np.ndarray:
    return np.logical_or(end_s <= moment.start_s - _APART_S, start_s >= moment.end_s + _APART_S)


def _grade(seconds: np.ndarray) -> np.ndarray:
    """The median."""
    return (seconds.cumsum(-1) <= seconds.sum(-1, keepdims=True) / 2).sum(-1)
