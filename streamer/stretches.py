"""Stretches of evidence in a series of readable frames, and how large chance makes them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

BREAK_S = 5.0  # a stretch doesn't bridge more unreadable time than this


class Frames(NamedTuple):
    """The readable frames."""

    times: np.ndarray
    spans: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class Stretch:
    grade: int
    start_s: float
    end_s: float
    probability: float  # mean, of this grade or worse
    evidence: float  # as a multiple of the bar


def unread_before(frames: Frames) -> np.ndarray:
    """The unreadable time before each frame but the first."""
    return np.append(0, frames.times[1:] - (frames.times + frames.spans)[:-1])


def stretch_of(frames: Frames, grade: int, start: int, stop: int, evidence: float) -> Stretch:
    times, spans, probabilities = (values[start:stop] for values in frames)
    probability = np.average(probabilities[:, grade:].sum(1), weights=spans)
    return Stretch(grade, float(times[0]), float(times[-1] + spans[-1]), float(probability), float(evidence))


def peaks_of(frames: Frames, gains: np.ndarray, least_s: float) -> tuple[np.ndarray, list[tuple[float, int, int]]]:
    """Sum each second's gain, starting again wherever the sum falls to nothing.

    Gives the height of every peak; and the height, first frame and end of those that gained for `least_s`.
    """
    times, spans, _ = frames
    totals = np.append(0, np.cumsum(gains * spans))
    gaining_s = np.append(0, np.cumsum(spans * (gains > 0)))
    breaks = np.flatnonzero(unread_before(frames) > BREAK_S)
    heights, lasting = [], []
    for first, last in zip([0, *breaks], [*breaks, len(times)], strict=True):
        rise = totals[first : last + 1] - np.minimum.accumulate(totals[first : last + 1])
        edges = np.append(np.flatnonzero(rise == 0), len(rise))
        heights.append(np.maximum.reduceat(rise, edges[:-1]))
        long = gaining_s[first + edges[1:] - 1] - gaining_s[first + edges[:-1]] >= least_s - 1e-6
        for start, stop in zip(edges[:-1][long], edges[1:][long], strict=True):
            peak = start + rise[start:stop].argmax()
            if gaining_s[first + peak] - gaining_s[first + start] >= least_s - 1e-6:
                lasting.append((float(rise[peak]), first + start, first + peak))
    return np.concatenate(heights), lasting


def chance_peak(peaks: np.ndarray) -> float:
    """The largest peak to expect from noise that made these: of n exponential peaks of mean m, about m·ln n.

    Large peaks weigh more in the estimate, so that a flicker of tiny ones can't hide them.
    """
    if not peaks.any():
        return 0.0
    mean = (peaks**2).sum() / (2 * peaks.sum())
    return float(mean * math.log1p(peaks.sum() / mean))


def chance_run(runs: np.ndarray, readable_s: float) -> float:
    """The run that sure views would join into by chance, in about one procedure of two.

    Where n sure views fill a share q of the time, that is 1 + ln 2n / ln(1/q) views. A view's length is taken from the
    runs, and long ones weigh more, as in `chance_peak`.
    """
    if not runs.any():
        return 0.0
    view_s = (runs**2).sum() / runs.sum()
    return float(view_s * (1 + math.log(2 * runs.sum() / view_s) / math.log(readable_s / runs.sum())))
