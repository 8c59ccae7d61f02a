"""Turn whatever timestamps a recorder wrote into seconds that start at 0 and only rise."""

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from av import Packet, VideoFrame

TICK_S = 0.001  # the frame log's resolution


def seconds_of(ticks: int | None, timed: "Packet | VideoFrame") -> float | None:
    """In its time base. Multiplying by the fraction itself would take longer than passing over a packet does."""
    return ticks * base.numerator / base.denominator if ticks is not None and (base := timed.time_base) else None


class _Mark(NamedTuple):
    stamp: float
    time_s: float


class Clock:
    """A jump is believed only when the next frame continues from it, so one wild timestamp moves nothing.

    A confirmed jump forward of up to `longest_gap_s` is a pause. Any other is a new clock, and takes no time.
    """

    def __init__(self, longest_gap_s: float) -> None:
        self._longest_gap_s = longest_gap_s
        self._last_s: float | None = None
        self._trusted: _Mark | None = None
        self._suspect: _Mark | None = None
        self._reordered = 0
        self.sought = False  # the next step forward is the reader's own, and is believed

    def time(self, stamp: float | None, interval_s: float) -> float:
        """`interval_s` is the usual time between frames, for where the timestamp is no use."""
        if self._last_s is None:
            self._last_s, self._trusted = 0.0, None if stamp is None else _Mark(stamp, 0.0)
        else:
            self._last_s = max(self._next(stamp, self._last_s, interval_s), self._last_s + 1.01 * TICK_S)
        return self._last_s

    def _next(self, stamp: float | None, last_s: float, interval_s: float) -> float:
        guess, slack = last_s + interval_s, max(1.0, 3 * interval_s)
        if stamp is None or (self._trusted and stamp == self._trusted.stamp):
            return guess
        if self._trusted is None:
            return self._trust(stamp, guess)
        step = stamp - self._trusted.stamp
        if step > 0 and (self.sought or step <= slack + last_s - self._trusted.time_s):
            self.sought = False
            return self._trust(stamp, self._trusted.time_s + step)
        if -0.5 <= step < 0 and self._reordered < 16:  # stamped in decoding order, as in some AVI files
            self._reordered += 1
            return last_s
        if self._suspect and stamp > self._suspect.stamp:
            if self._suspect.stamp > self._trusted.stamp and step <= self._longest_gap_s:
                return self._trust(stamp, self._trusted.time_s + step)
            if stamp - self._suspect.stamp <= slack:
                return self._trust(stamp, self._suspect.time_s + stamp - self._suspect.stamp)
        self._suspect = _Mark(stamp, guess)
        return guess

    def _trust(self, stamp: float, time_s: float) -> float:
        self._trusted, self._suspect, self._reordered = _Mark(stamp, time_s), None, 0
        return time_s


class Sampler:
    """Chooses the first frame in each 1/fps of a second, so the choice is the same at any frame rate."""

    def __init__(self, fps: float | None) -> None:
        self._fps, self._slot = fps, -math.inf

    def slot(self, time_s: float) -> float:
        return time_s if self._fps is None else math.floor((time_s + TICK_S) * self._fps)

    def takes(self, time_s: float) -> bool:
        previous, self._slot = self._slot, self.slot(time_s)
        return self._slot > previous
