"""Where one examination ends and the next begins, in a feed and in a file alike; and each one's verdict."""

from dataclasses import dataclass

import numpy as np

from streamer.states import OUTSIDE, READABLE

from .rule import CLIP_S, FittedRule, Verdict, judge
from .timeline import Timeline

SPLIT_S = 60.0
_LONGEST_FREEZE_S = 300.0  # a card that has lost its signal may repeat the last frame for ever
_LONGEST_FRAME_S = 10.0  # a longer wait for the next frame is a recorder's pause
_RETURN = 5.0  # a second in the body undoes this many outside, so a stray frame of a room doesn't join two patients
_UNSEEN_S = 30.0  # this long in the body is an examination, even if none of it is readable
_GLIMPSE_S = 1.0  # and so is this much readable time


class Boundaries:
    """Follows a source's frames in order. An examination ends after `split_s` outside the body or without signal."""

    def __init__(self, split_s: float) -> None:
        self._split_s = split_s
        self.start_s: float | None = None  # of the open examination
        self.end_s = 0.0  # its latest moment in the body
        self._away_s = self._inside_s = self._readable_s = self._unfrozen_s = 0.0
        self._last: tuple[float, str, bool] | None = None

    @property
    def examining(self) -> bool:
        """Whether the open examination is more than a stray frame."""
        return self.start_s is not None and (self._readable_s >= _GLIMPSE_S - 1e-6 or self._inside_s >= _UNSEEN_S)

    def ended(self, time_s: float) -> bool:
        """Let the last frame last until then, and tell whether the open examination is over."""
        if self.start_s is None or self._last is None:
            return False
        since_s, state, inside = self._last
        seen_s = min(time_s - since_s, _LONGEST_FRAME_S) * inside
        self._inside_s, self._readable_s = self._inside_s + seen_s, self._readable_s + seen_s * (state == READABLE)
        self._away_s = max(self._away_s - _RETURN * seen_s, 0) + time_s - since_s - seen_s
        self._last = (time_s, state, inside)
        if inside:
            self.end_s = since_s + seen_s
        return self._away_s > self._split_s

    def close(self) -> None:
        self.start_s = None

    def add(self, time_s: float, state: str) -> None:
        """After `ended` for the same time."""
        if state != "frozen":
            self._unfrozen_s = time_s
        inside = state not in OUTSIDE and time_s - self._unfrozen_s <= _LONGEST_FREEZE_S
        if inside and self.start_s is None:
            self.start_s = self.end_s = time_s
            self._away_s = self._inside_s = self._readable_s = 0.0
        self._last = (time_s, state, inside)


@dataclass(frozen=True)
class Examination:
    start_s: float
    end_s: float
    verdict: Verdict | None  # None where too little is readable


def examinations_in(
    timeline: Timeline, rule: FittedRule, split_s: float = SPLIT_S, within: np.ndarray | bool = True
) -> list[Examination]:
    """Their verdicts are of the frames `within`."""
    boundaries, found = Boundaries(split_s), []

    def close() -> None:
        if boundaries.examining and (start_s := boundaries.start_s) is not None:
            rows = timeline.between(start_s, boundaries.end_s) & within
            found.append(Examination(start_s, boundaries.end_s, _verdict(timeline, rows, rule)))
        boundaries.close()

    for time_s, state in zip(timeline.times.tolist(), timeline.states, strict=True):
        if boundaries.ended(time_s):
            close()
        boundaries.add(time_s, state)
    boundaries.ended(timeline.duration_s)
    close()
    return found


def worst_verdict(examinations: list[Examination]) -> Verdict | None:
    verdicts = [each.verdict for each in examinations if each.verdict]
    return max(verdicts, key=lambda verdict: (verdict.mes, verdict.confidence), default=None)


def _verdict(timeline: Timeline, rows: np.ndarray, rule: FittedRule) -> Verdict | None:
    """Active disease that was seen counts. A milder grade needs a tenth of the examination, or a clip's length."""
    looks = timeline.looks(rule.sustain_s, rows)
    if (seen_s := looks.spans.sum() + 1e-6) < rule.min_readable_s:
        return None
    verdict, examined_s = judge(looks, rule), timeline.seconds(rows & (timeline.states != "frozen"))
    return (
        verdict if seen_s >= min(0.1 * examined_s, CLIP_S) or (verdict.mes >= 2 and seen_s >= rule.sustain_s) else None
    )
