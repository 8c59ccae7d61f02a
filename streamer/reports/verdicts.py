"""The procedure rule applied to a frame log, or to a part of one."""

import numpy as np

from streamer.gate import OUTSIDE
from streamer.procedure.moments import Moment, frozen_views
from streamer.procedure.rule import Frames, Rule, Verdict, judge
from streamer.record.log import Log


def readable_frames(log: Log, within: np.ndarray | bool = True) -> Frames:
    chosen = log.readable & within
    return Frames(log.times[chosen], log.spans[chosen], log.probabilities[chosen])


def frozen_in(log: Log, verdict: Verdict, within: np.ndarray | bool = True) -> list[Moment]:
    """The worse views on which the picture was frozen."""
    freezes = (log.readable & within)[:-1] & (log.states[1:] == "frozen")
    return frozen_views(readable_frames(log, within), log.times[1:][freezes], verdict)


def verdict_of(frames: Frames, examined_s: float, rule: Rule) -> Verdict | None:
    """None where too little is readable: under the rule's minimum, or under both a tenth and 30 seconds."""
    enough = frames.spans.sum() >= max(rule.min_readable_s, min(0.1 * examined_s, 30)) - 1e-6
    return judge(frames, rule) if enough and len(frames.times) > 1 else None


def examination(log: Log) -> tuple[float, float]:
    """From the first frame inside the body to the last."""
    inside = np.flatnonzero([state not in OUTSIDE for state in log.states])
    return (
        (float(log.times[inside[0]]), float(log.times[inside[-1]] + log.spans[inside[-1]])) if len(inside) else (0, 0)
    )
