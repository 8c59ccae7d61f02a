"""A run's analysed frames as arrays, and the readable time among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamer.states import READABLE

MARKERS = ("gap", "excluded")  # rows that are no frames, and hold until the next row
_HELD_S = 1.0  # a shorter freeze may be a steady hand


class Looks(NamedTuple):
    """The frames that count towards a grade."""

    times: np.ndarray
    spans: np.ndarray  # the seconds that each counts for
    probabilities: np.ndarray


@dataclass
class Timeline:
    times: np.ndarray
    states: np.ndarray  # of str
    probabilities: np.ndarray  # N x 4, zero where unreadable
    grades: np.ndarray  # smoothed; -1 where unreadable
    end_s: float = 0.0
    torn: bool = False  # its log ends in something that is no row

    @cached_property
    def readable(self) -> np.ndarray:
        return self.states == READABLE

    @cached_property
    def interval_s(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0

    @cached_property
    def duration_s(self) -> float:
        if not len(self.times):
            return self.end_s
        return self.end_s if self.end_s > self.times[-1] else float(self.times[-1]) + self.interval_s

    @cached_property
    def spans(self) -> np.ndarray:
        """How long each row holds. A frame before a hole in the log holds for one interval, not for the hole."""
        until_next = np.diff(self.times, append=self.duration_s)
        hole = (until_next > max(1.0, 1.5 * self.interval_s) + 1e-6) & ~np.isin(self.states, MARKERS)
        return np.where(hole, self.interval_s, until_next)

    def between(self, start_s: float, end_s: float) -> np.ndarray:
        return (self.times >= start_s) & (self.times < end_s)

    def seconds(self, rows: np.ndarray) -> float:
        return round(float(self.spans[rows].sum()), 3)

    def looks(self, look_s: float, within: np.ndarray | bool = True) -> Looks:
        """The readable frames. An endoscopist chose the view before a freeze, so it counts as one look of `look_s`."""
        frozen = np.r_[False, self.states == "frozen", False]
        spans = self.spans.copy()
        for first, after in np.flatnonzero(frozen[1:] != frozen[:-1]).reshape(-1, 2):
            if first and self.readable[first - 1]:
                held_s = self.spans[first:after].sum()
                spans[first - 1] = look_s if held_s >= _HELD_S - 1e-6 else spans[first - 1] + held_s
        chosen = self.readable & within
        return Looks(self.times[chosen], spans[chosen], self.probabilities[chosen])

    def stretches(self) -> list[tuple[float, float, str, int]]:
        """Start, end, state and grade of each run of equal rows, and of each hole."""
        if not len(self.times):
            return []
        ends, nexts = self.times + self.spans, np.append(self.times[1:], self.duration_s)
        hole_after = nexts - ends > 1e-6
        changes = (self.states[1:] != self.states[:-1]) | (self.grades[1:] != self.grades[:-1]) | hole_after[:-1]
        firsts = [0, *(np.flatnonzero(changes) + 1).tolist()]
        found = []
        for first, after in zip(firsts, [*firsts[1:], len(ends)], strict=True):
            found.append(
                (float(self.times[first]), float(ends[after - 1]), self.states[first], int(self.grades[first]))
            )
            if hole_after[after - 1]:
                found.append((found[-1][1], float(nexts[after - 1]), "gap", -1))
        return found
