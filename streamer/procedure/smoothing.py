"""The grade to show now: that of the last second, with close calls settled by the views before it.

A model's error lasts as long as its view, so a mean over a second can't remove it. But colitis is continuous, and
neighbouring views mostly share a grade. A hidden Markov filter follows the grade of the stretch of bowel in sight, and
that weighs the grades which the last second leaves open.
"""

import math
from collections import deque

import numpy as np

from streamer.grades import GRADES

from .rule import FittedRule

_VIEW_S = 2.5  # a view counts once, however many frames it has
_SURE = 0.8  # no grade is shown where milder ones, or worse ones, have this probability together
# A row for each grade of a stretch: 60% of its views show that grade, the others any up to it, and a few anything.
_VIEWS = 0.6 * np.eye(4) + 0.4 * np.tri(4) / np.arange(1, 5)[:, None] + 1 / 16
_WEIGHTS = _VIEWS / _VIEWS.mean(0)  # so that knowing nothing of the stretch favours no grade
_UNKNOWN = np.full(4, 0.25)


class Smoother:
    """The mean of the last moments' values."""

    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._recent: deque[tuple[float, np.ndarray]] = deque()

    def __call__(self, time_s: float, probabilities: np.ndarray) -> np.ndarray:
        while self._recent and self._recent[0][0] <= time_s - self._window_s + 1e-6:
            self._recent.popleft()
        self._recent.append((time_s, probabilities))
        return np.mean([recent for _, recent in self._recent], axis=0)


class ShownGrade:
    """Follows the readable frames. The procedure's grade doesn't depend on it."""

    def __init__(self, rule: FittedRule) -> None:
        self._rule = rule
        self.reset()

    def reset(self) -> None:
        self._smooth = Smoother(self._rule.smooth_s)
        self._stretch, self._last, self._last_s = _UNKNOWN, _UNKNOWN, -math.inf

    def __call__(self, time_s: float, probabilities: np.ndarray) -> tuple[int, float]:
        """The grade, and its mean probability over the last second. Context never adds to that."""
        mean = self._smooth(time_s, probabilities)
        grade = int(mean.argmax())
        if self._rule.context_s:
            self._advance(time_s, mean)
            if grade < GRADES[-1]:  # a brief severe patch is always at odds with its context
                up_to = mean.cumsum()
                plausible = (up_to - mean < _SURE) & (up_to > 1 - _SURE)
                grade = int((mean * plausible * (self._stretch @ _WEIGHTS)).argmax())
        return grade, float(mean[grade])

    def _advance(self, time_s: float, mean: np.ndarray) -> None:
        """Learn from what was in sight until now, and forget with time, readable or not."""
        elapsed_s = time_s - self._last_s
        stretch = self._stretch * (_WEIGHTS @ self._last) ** min(elapsed_s / _VIEW_S, 1)
        kept = math.exp(-elapsed_s / self._rule.context_s)
        self._stretch = kept * stretch / stretch.sum() + (1 - kept) * _UNKNOWN
        self._last, self._last_s = mean, time_s
