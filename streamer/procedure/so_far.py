"""A live procedure's grade so far, at a cost that doesn't grow with its length."""

import math
from collections import deque

import numpy as np

from streamer.grades import GRADES
from streamer.states import READABLE

from .rule import CLIP_S, FittedRule, judge, simple_grade
from .timeline import Timeline

_EVERY_S = 1.0


class GradeSoFar:
    """More footage never lowers the grade, so only the frames that the longest window holds are judged again."""

    def __init__(self, rule: FittedRule) -> None:
        self._rule = rule
        self._recent: deque[tuple[float, str, tuple[float, ...]]] = deque()
        self._seconds = np.zeros(len(GRADES))  # of the frames that have left `_recent`, by their likeliest grade
        self._judged_s, self._settled = -math.inf, 0
        self._grade: int | None = None

    def __call__(self, time_s: float, state: str, probabilities: tuple[float, ...] | None) -> int | None:
        self._recent.append((time_s, state, probabilities or (0.0,) * len(GRADES)))
        if time_s - self._judged_s >= _EVERY_S and state in (READABLE, "frozen"):
            self._judged_s = time_s
            self._judge()
        return self._grade

    def _judge(self) -> None:
        times, states, probabilities = zip(*self._recent, strict=True)
        timeline = Timeline(np.array(times), np.array(states, object), np.array(probabilities), np.empty(0))
        looks, rule = timeline.looks(self._rule.sustain_s), self._rule
        if (seen_s := looks.spans.sum()) < rule.min_readable_s:
            return
        likeliest = looks.probabilities.argmax(1)
        if rule.kind == "sustained":
            self._grade = max(judge(looks, rule).mes, self._settled)
            self._settled = self._grade if seen_s >= CLIP_S else 0
        else:
            self._grade = simple_grade(self._seconds + np.bincount(likeliest, looks.spans, len(GRADES)), rule)
        old = int(np.searchsorted(looks.spans.cumsum(), seen_s - max(rule.windows_s) - 2 * _EVERY_S))
        self._seconds += np.bincount(likeliest[:old], looks.spans[:old], len(GRADES))
        while self._recent[0][0] < looks.times[old]:
            self._recent.popleft()
