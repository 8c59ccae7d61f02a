"""The procedure's grade: the worst one that is sustained beyond what the procedure's own noise explains.

For each grade, a frame's evidence is its probability of that grade or worse, less a level. Evidence is summed over
readable time, and the best stretch must pass a bar. The bar is set by the procedure's other, smaller peaks of
evidence: it is a multiple of the largest that such noise would reach by chance. So a long noisy procedure doesn't
creep upwards, and a short severe patch in a quiet one is still found.

A model is surer that a severe patch is inflamed than that it is MES 3. So a patch is also looked for as an unbroken
run of sure inflammation, and then graded by its mean. One that comes out as MES 2 is only shown to a reader.

Moderate or severe disease that is seen often and briefly counts by its sightings. A segment that blood or
stool mostly hides counts by its glimpses.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from streamer.errors import GraderError
from streamer.sightings import most_sightings
from streamer.stretches import BREAK_S, Frames, Stretch, chance_peak, chance_run, peaks_of, stretch_of, unread_before

KINDS = ("sustained", "max", "mean", "share")
_CAP = 0.35  # most evidence that one second gives: a wrong view can be as confident as a right one
_FLOORS = ((15, 120), (0.4, 0.9))  # the bar without any noise, by readable seconds; a clip has room for no more
_BRIEF_S = 4.2  # a peak worth more seconds of full evidence may be disease: patches must not hide each other
_WIDESPREAD = 0.3  # where this share of the time is above a level, no such peak is taken as noise
_LINGER_GROWTH = 1.5  # the least growth where one is, since lingering views have a long tail
_MODEST = 3.0  # how much faster the bar rises for stretches that pass only a level of a half
_BLINK_S = 1.0  # the view is taken to be the same after this much unreadable time
_GLIMPSES = 2.0  # the least readable time of joined glimpses, as a multiple of `sustain_s`
_SURE = ((1, 0.97), (2, 0.8), (2, 0.9))  # sure inflammation: a grade, and the probability of it or worse
_RUN = 1.4  # the shortest run that makes a patch, as a multiple of `sustain_s`
_STANDS_OUT = 2.0  # where wrong views linger, a patch is this many times as long as the longest of them
_DIP = 2.0  # seconds that a run loses for each one that isn't sure
_PATCH_CONFIDENCE = 0.5  # one lingering wrong view makes the same run, so a reader must look
_ONE_PLACE_S = 65.0  # a scope can stay a minute on one misleading spot, so confidence in a stretch grows on this scale


@dataclass(frozen=True, kw_only=True)
class Rule:
    kind: str = "sustained"  # the others are for comparison
    sustain_s: float = 3.0  # least readable time at the grade
    levels: tuple[float, ...] = (0.5, 0.5, 0.5)  # for MES 1, 2 and 3
    growth: tuple[float, ...] = (2.0, 2.2, 1.1)  # each one's bar, as a multiple of what noise would reach
    share: float = 0.1  # for kind "share": of the readable time
    smooth_s: float = 1.0
    min_readable_s: float = 2.0
    linger_s: float = 20.0  # the longest stretch that may be taken for a wrong view; 0 takes only brief ones
    sightings: float = 2.0  # this many sure, separate views make MES 2 or 3 though none is sustained; 0 turns that off
    bridge_s: float = 60.0  # glimpses with up to this much unreadable time between them are also judged as one view
    context_s: float = 60.0  # how long earlier views weigh on the grade that is shown; 0 shows each moment's own

    def __post_init__(self) -> None:
        for name in ("levels", "growth"):
            object.__setattr__(self, name, tuple(getattr(self, name)))  # JSON gives lists
        checks = {
            "kind": (self.kind in KINDS, f"one of {', '.join(KINDS)}"),
            "levels": (len(self.levels) == 3 and all(0 < x < 1 for x in self.levels), "three numbers between 0 and 1"),
            "growth": (len(self.growth) == 3 and all(0 <= x < math.inf for x in self.growth), "three numbers from 0"),
            "share": (0 < self.share <= 1, "between 0 and 1"),
            **{
                name: (0 <= getattr(self, name) < math.inf, "a number from 0")
                for name in ("linger_s", "sightings", "bridge_s", "context_s")
            },
            **{
                name: (0 < getattr(self, name) < math.inf, "positive")
                for name in ("sustain_s", "smooth_s", "min_readable_s")
            },
        }
        for name, (valid, expected) in checks.items():
            if not valid:
                raise GraderError(f"the rule's {name} must be {expected}, not {getattr(self, name)}")


@dataclass(frozen=True)
class Verdict:
    mes: int
    confidence: float
    stretch: Stretch | None  # the one that decided it; None if the procedure as a whole did
    uncounted: Stretch | None  # a worse one that lasted, but that noise could explain
    scattered: bool = False  # the deciding stretch is one of sightings, with milder views between them


def judge(frames: Frames, rule: Rule) -> Verdict:
    if rule.kind != "sustained":
        mes = _simple(frames, rule)
        agreeing = frames.probabilities.argmax(1) == mes
        confidence = np.average(frames.probabilities[:, mes], weights=frames.spans * (agreeing | ~agreeing.any()))
        return Verdict(mes, float(confidence), None, None)
    verdict = _with_glimpses(_sustained(frames, rule), frames, rule)
    if not rule.sightings:
        return verdict
    seen = [found for grade in (3, 2) if grade > verdict.mes and (found := _often_seen(frames, grade, rule))]
    if counted := next((found for found in seen if found.evidence >= 1), None):
        worse = next((found for found in (verdict.uncounted, *seen) if found and found.grade > counted.grade), None)
        return Verdict(counted.grade, _PATCH_CONFIDENCE, counted, worse, scattered=True)
    if seen and not verdict.uncounted:
        return replace(verdict, confidence=verdict.confidence * (1 - _belief(seen[0])), uncounted=seen[0])
    return verdict


def _often_seen(frames: Frames, grade: int, rule: Rule) -> Stretch | None:
    """The stretch with most sightings, if it has half of those that count."""
    seen = most_sightings(frames.spans, frames.probabilities, grade, rule.levels[grade - 1], rule.sustain_s)
    if seen.number < rule.sightings / 2:
        return None
    return stretch_of(frames, grade, seen.start, seen.stop, seen.number / rule.sightings)


def _with_glimpses(verdict: Verdict, frames: Frames, rule: Rule) -> Verdict:
    """Judge again as if all were readable: a view lasts through a blink, and a long lapse is closed up.

    Only twice the usual readable time counts, since one misleading spot can be glimpsed twice.
    """
    times, spans, probabilities = frames
    unread_s = (unread_s := unread_before(frames).round(6)) * (unread_s <= rule.bridge_s)
    blinks, lapses = unread_s * (unread_s <= _BLINK_S), unread_s * (unread_s > BREAK_S)
    if not (blinks.any() or lapses.any()):
        return verdict
    closed_s = times - lapses.cumsum()
    joined = _sustained(Frames(closed_s, spans + np.roll(blinks, -1), probabilities), rule)

    def placed(found: Stretch) -> tuple[Stretch, float]:
        """At its true times; and its readable seconds."""
        start, stop = np.searchsorted(closed_s, (found.start_s - 1e-6, found.end_s - 1e-6))
        return stretch_of(frames, found.grade, start, stop, found.evidence), spans[start:stop].sum()

    doubted = [verdict.uncounted, joined.uncounted and placed(joined.uncounted)[0]]
    if joined.stretch and joined.mes > verdict.mes:
        stretch, seen_s = placed(joined.stretch)
        if seen_s >= _GLIMPSES * rule.sustain_s - 1e-6:
            verdict = Verdict(joined.mes, _PATCH_CONFIDENCE, stretch, None)
        doubted.append(stretch)
    worse = [found for found in doubted if found and found.grade > verdict.mes]
    worst = max(worse, key=lambda found: (found.grade, found.evidence), default=None)
    if worst is verdict.uncounted:
        return verdict
    return replace(verdict, confidence=min(verdict.confidence, _PATCH_CONFIDENCE), uncounted=worst)


def _sustained(frames: Frames, rule: Rule) -> Verdict:
    at_least = frames.probabilities[:, ::-1].cumsum(1)[:, ::-1]
    overall = np.append(np.average(at_least, 0, frames.spans), 0)
    best = [found for grade in (1, 2, 3) if (found := best_stretch(frames, at_least[:, grade], grade, rule))]
    mes = max([int(np.flatnonzero(overall >= 0.5).max()), *(found.grade for found in best if found.evidence >= 1)])
    stretch = next((found for found in best if found.grade == mes and found.evidence >= 1), None)
    worse = [found for found in best if found.grade > mes]
    patches = {grade: found for grade in (2, 3) if grade > mes and (found := best_patch(frames, grade, rule))}
    patch = patches.get(3)
    # Wider moderate disease has views that look severe, so there a patch is only shown.
    if patch and patch.evidence >= 1 and (mes < 2 or (stretch and _length_s(stretch) <= 2 * _length_s(patch))):
        return Verdict(3, _PATCH_CONFIDENCE, patch, None)
    worse = sorted([*worse, *patches.values()], key=lambda found: (found.grade, found.evidence))
    reached = overall[mes]
    if stretch:
        # A short stretch is a view or two, and those can be wrong together, unless they are much of what there is.
        length_s = _length_s(stretch)
        breadth = max(_PATCH_CONFIDENCE, 1 - math.exp(-length_s / _ONE_PLACE_S), 2 * length_s / frames.spans.sum())
        reached = max(reached, min(stretch.probability, _belief(stretch), breadth))
    exceeded = max([overall[mes + 1], *map(_belief, worse)])
    uncounted = next((found for found in reversed(worse) if found is patch or found.evidence >= 0.5), None)
    return Verdict(mes, float(min(reached, 1) * (1 - exceeded)), stretch, uncounted)


def _length_s(stretch: Stretch) -> float:
    return stretch.end_s - stretch.start_s


def _belief(stretch: Stretch) -> float:
    """A half at the bar."""
    return stretch.evidence**2 / (1 + stretch.evidence**2)


def best_stretch(frames: Frames, at_least: np.ndarray, grade: int, rule: Rule) -> Stretch | None:
    """A level above a half would miss a long stretch of modest probability, so that gets a higher bar instead."""
    level, growth = rule.levels[grade - 1], rule.growth[grade - 1]
    ways = [(level, growth), *([(0.5, _MODEST * growth)] if level > 0.5 else [])]
    return _strongest(_best_above(frames, at_least, grade, *way, rule) for way in ways)


def best_patch(frames: Frames, grade: int, rule: Rule) -> Stretch | None:
    """The run of sure inflammation that stands out most, of those that on the whole reach the grade."""
    sure = (frames.probabilities[:, lower:].sum(1) > least for lower, least in _SURE)
    return _strongest(_longest_run(frames, each, grade, rule) for each in sure)


def _strongest(found: Iterable[Stretch | None]) -> Stretch | None:
    return max(filter(None, found), key=lambda stretch: stretch.evidence, default=None)


def _best_above(
    frames: Frames, at_least: np.ndarray, grade: int, level: float, growth: float, rule: Rule
) -> Stretch | None:
    """The stretch with the most evidence, among those that spend `sustain_s` above the level."""
    peaks, lasting = peaks_of(frames, np.minimum(at_least - level, _CAP), rule.sustain_s)
    floor = float(np.interp(frames.spans.sum(), *_FLOORS))
    widespread = np.average(at_least > level, weights=frames.spans) >= _WIDESPREAD
    beyond_views = [each for each in lasting if widespread or frames.spans[each[1] : each[2]].sum() >= rule.linger_s]
    found = []
    # Lingering views raise the bar only for a stretch that could be one of them.
    for candidates, noise_s in ((beyond_views, _BRIEF_S), (lasting, max(_BRIEF_S, rule.linger_s))):
        if candidates:
            evidence, start, stop = max(candidates)
            bar = _bar(peaks[(peaks != evidence) & (peaks < _CAP * noise_s)], floor, growth)
            found.append(stretch_of(frames, grade, start, stop, evidence / bar))
    return _strongest(found)


def _bar(peaks: np.ndarray, floor: float, growth: float) -> float:
    """Brief peaks are noise. So is a longer one that fails the bar which they set, and it raises the bar in turn."""
    noise = peaks < _BRIEF_S * _CAP
    bar = floor + growth * chance_peak(peaks[noise])
    while (peaks[~noise] < bar).any():
        noise |= peaks < bar
        bar = floor + max(growth, _LINGER_GROWTH) * chance_peak(peaks[noise])
    return bar


def _longest_run(frames: Frames, sure: np.ndarray, grade: int, rule: Rule) -> Stretch | None:
    least_s = _RUN * rule.sustain_s
    runs, lasting = peaks_of(frames, np.where(sure, 1, -_DIP), least_s)
    for length_s, start, stop in sorted(lasting, reverse=True):
        stretch = stretch_of(frames, grade, start, stop, 0)
        if stretch.probability >= max(rule.levels[grade - 1], 0.5):
            others = np.delete(runs, np.flatnonzero(runs == length_s)[0])
            bar = max(least_s, rule.growth[grade - 1] * chance_run(others, frames.spans.sum()))
            lingering = others[(others >= least_s) & (others < rule.linger_s)]
            if 0 < len(lingering) < (others < least_s).sum():  # a few long among many short, as wrong views are
                bar = max(bar, _STANDS_OUT * lingering.max())
            return replace(stretch, evidence=length_s / bar)
    return None


def _simple(frames: Frames, rule: Rule) -> int:
    grades = frames.probabilities.argmax(1)
    if rule.kind == "max":
        return int(grades.max())
    if rule.kind == "mean":
        return int(np.average(grades, weights=frames.spans) + 0.5)
    return max(grade for grade in range(4) if frames.spans[grades >= grade].sum() >= rule.share * frames.spans.sum())
