"""The few seconds that look worse than most of a procedure, for a reader to check.

In a long procedure, a model's worst errors look like a brief patch, so no rule can count every patch. It still ranks
among the worst-looking moments, and a reader needs only a glance at each.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamer.grades import GRADES

from .rule import Frames, Verdict

MOST = 6
LENGTH_S = 5.0
_LEAST_S = 2.0  # of readable time in one
_FROZEN_S = 1.0  # a still picture is readable for about this long
_APART_S = 5.0  # or one long view would take several places


@dataclass(frozen=True)
class Moment:
    grade: int  # the worst that is likelier than not
    start_s: float
    end_s: float
    probability: float  # mean, of this grade or worse


def frozen_views(frames: Frames, frozen_s: np.ndarray, verdict: Verdict) -> list[Moment]:
    """Of the views before the given times, those that look like MES 2 or 3 and worse than the verdict, worst first.

    An endoscopist freezes the picture to photograph the worst finding. Only the first second of that is readable, and
    the rest parts it from any further look, so the rule can't count it.
    """
    times, spans, probabilities = frames
    views = []
    for start, stop in np.searchsorted(times, np.add.outer(frozen_s, (-_FROZEN_S - 1e-6, 0))):
        rows = slice(min(start, stop - 1), stop)  # frames may be over a second apart
        mean = np.average(probabilities[rows], 0, spans[rows])
        if (grade := int(_grade(mean))) > max(verdict.mes, 1):
            end_s = float(times[stop - 1] + spans[stop - 1])
            views.append(Moment(grade, float(times[rows.start]), end_s, float(mean[grade:].sum())))
    chosen: list[Moment] = []
    for view in sorted(views, key=lambda view: (-view.grade, -view.probability)):
        if all(_apart(view.start_s, view.end_s, other) for other in chosen):
            chosen.append(view)
    return chosen[:MOST]


def worst_moments(frames: Frames, verdict: Verdict, first: Sequence[Moment] = ()) -> list[Moment]:
    """Those given `first`, then by how far, and for how long, the expected grade lies above the procedure's usual one.

    They are not held against the verdict, since a wrong view that raised it would then hide a true patch.
    """
    times, spans, probabilities = frames
    stops = np.searchsorted(times, times + LENGTH_S - 1e-6)
    ends = (times + spans)[stops - 1]
    totals = np.vstack([np.zeros(len(GRADES)), np.cumsum(probabilities * spans[:, None], 0)])
    seconds = totals[stops] - totals[:-1]  # of each grade, in the moment that starts at each frame
    grades, usual = _grade(seconds), _grade(totals[-1])
    excess = (seconds @ np.subtract(GRADES, usual)).round(6)  # of equal ones, the first wins
    free = (seconds.sum(1) >= _LEAST_S - 1e-3) & (grades > usual)
    if decided := verdict.stretch:  # the report shows that already, unless it is mostly milder views
        telling = grades >= verdict.mes if verdict.scattered else grades > verdict.mes
        free &= (ends <= decided.start_s) | (times >= decided.end_s) | telling
    moments = list(first)
    for moment in first:
        free &= _apart(times, ends, moment)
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
