"""Choose the few distinct pictures that show why a procedure got its grade."""

from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from streamer.pixels import resize
from streamer.procedure.moments import Moment
from streamer.procedure.rule import Stretch, Verdict
from streamer.procedure.timeline import Timeline
from streamer.record.pictures import Kept, Pictures

MOST = 4
_TRIED = 40


@dataclass(frozen=True)
class Evidence:
    kept: Kept
    grade: int  # the one that it is evidence for, or the frame's own where that is worse
    probability: float  # of that grade, in this frame
    role: str  # "decided", "supports" or "uncounted"


def choose_evidence(
    timeline: Timeline, pictures: Pictures, verdict: Verdict, allowed: np.ndarray | bool = True
) -> list[Evidence]:
    """From the deciding stretch first, then from elsewhere; last, one from a worse stretch that didn't count."""
    rows = _pictured(timeline, pictures, allowed)
    chosen: list[Evidence] = []
    looks: list[np.ndarray] = []

    def take(grade: int, stretch: Stretch | None, count: int) -> None:
        times, probabilities = timeline.times[rows], timeline.probabilities[rows]
        fits = probabilities.argmax(1) == grade
        if stretch:
            fits = (times >= stretch.start_s) & (times < stretch.end_s) & (probabilities[:, grade:].sum(1) > 0.25)
        wanted = len(chosen) + count
        for row in rows[fits][np.argsort(-probabilities[fits, grade], kind="stable")][:_TRIED]:
            if len(chosen) >= wanted:
                return
            kept = pictures.nearest(timeline.times[row])
            look = cv2.cvtColor(resize(kept.picture(), 16, 16), cv2.COLOR_RGB2GRAY).ravel() + np.linspace(0, 1e-3, 256)
            role = _role(verdict, grade, kept.time_s)
            if role == "uncounted":  # it may be in the deciding stretch too, and is shown once
                chosen[:] = [each for each in chosen if each.kept.time_s != kept.time_s]
                wanted = len(chosen) + 1
            if role == "uncounted" or all(np.corrcoef(look, other)[0, 1] < 0.95 for other in looks):
                own = max(grade, int(timeline.probabilities[row].argmax()))
                chosen.append(Evidence(kept, own, float(timeline.probabilities[row, own]), role))
                looks.append(look)

    if verdict.stretch:
        take(verdict.mes, verdict.stretch, MOST - 1)
    take(verdict.mes, None, MOST - len(chosen) - bool(verdict.uncounted))
    chosen.sort(key=lambda evidence: evidence.kept.time_s)
    if verdict.uncounted:
        take(verdict.uncounted.grade, verdict.uncounted, 1)
    return chosen


def picture_of(
    moment: Moment, timeline: Timeline, pictures: Pictures, allowed: np.ndarray | bool = True
) -> Kept | None:
    """The kept picture that is likeliest to show the moment's grade."""
    rows = _pictured(timeline, pictures, (timeline.times >= moment.start_s) & (timeline.times < moment.end_s) & allowed)
    likely = timeline.probabilities[rows, moment.grade :].sum(1)
    return pictures.nearest(timeline.times[rows[likely.argmax()]]) if len(rows) else None


def peaks_of(timeline: Timeline, pictures: Pictures, allowed: np.ndarray | bool = True) -> list[tuple[int, Kept]]:
    """The grade and a picture of each stretch whose shown grade is above those of the readable stretches beside it."""
    rows, pictured = np.flatnonzero(timeline.readable & allowed), _pictured(timeline, pictures, allowed)
    runs = [(int(grade), list(run)) for grade, run in groupby(rows, timeline.grades.__getitem__)]
    grades, found = [0, *(grade for grade, _ in runs), 0], []
    for before, (grade, run), after in zip(grades, runs, grades[2:], strict=False):
        if grade > max(before, after) and len(pictured):
            # A peak may fall between two pictures. Its shown grade is of the last second, so that second's will do.
            times = timeline.times[pictured]
            within = pictured[(pictured >= run[0]) & (pictured <= run[-1])]
            near = within if len(within) else pictured[np.abs(times - timeline.times[run[0]] + 0.5) <= 1]
            if len(near):
                best = near[timeline.probabilities[near, grade:].sum(1).argmax()]
                found.append((grade, pictures.nearest(timeline.times[best])))
    return found


def _pictured(timeline: Timeline, pictures: Pictures, allowed: np.ndarray | bool) -> np.ndarray:
    """The readable, allowed rows whose picture was kept."""
    rows = np.flatnonzero(timeline.readable & allowed)
    return rows[np.isin(timeline.times[rows], pictures.times)]


def _role(verdict: Verdict, grade: int, time_s: float) -> str:
    if grade > verdict.mes:
        return "uncounted"
    return "decided" if verdict.stretch and verdict.stretch.start_s <= time_s < verdict.stretch.end_s else "supports"
