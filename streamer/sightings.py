"""Disease that comes into view again and again, and never stays long: scattered ulcers, or a patchy segment.

To a search for one sustained stretch, such views are noise, and the more there are, the less any of them counts. They
differ from a model's errors in being sure, and in being too many for the milder views around them to explain.
"""

from typing import NamedTuple

import numpy as np

_SURE = 0.8  # a frame counts in full this far from the level to certainty
_STRAY = 0.06  # what a milder second takes off the count, since any may be taken for disease
_LEAK = 0.15  # and what it takes besides, if it is only one grade milder
_AWAY_S = 0.9  # a shorter dip under the level is a flicker within one view
_SHORT_S = 120  # past this, the count that chance reaches grows with the square root of the length


class Sightings(NamedTuple):
    number: float  # beyond those that errors explain, and as in a short procedure
    start: int
    stop: int


def most_sightings(spans: np.ndarray, probabilities: np.ndarray, grade: int, level: float, view_s: float) -> Sightings:
    """The rows with most sightings of the grade or worse. `view_s` of a sure view make one; the rest adds nothing."""
    at_least, nearly = (probabilities[:, lowest:].sum(1) for lowest in (grade, grade - 1))
    sureness = ((at_least - level) / (_SURE * (1 - level))).clip(0, 1)
    elapsed_s = np.cumsum(spans)
    away = _since(at_least > level, elapsed_s, -np.inf) >= _AWAY_S
    fresh_s = np.clip(view_s + spans - _since(away, elapsed_s, 0), 0, spans)
    totals = np.append(0, np.cumsum(sureness * fresh_s - (1 - sureness) * (_LEAK * nearly + _STRAY) * spans))
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    chance = max(elapsed_s[-1] / _SHORT_S, 1) ** 0.5
    return Sightings(float((totals[stop] - totals[start]) / view_s / chance), start, stop)


def _since(marked: np.ndarray, elapsed_s: np.ndarray, first_s: float) -> np.ndarray:
    """The seconds since the last marked frame ended, or since `first_s`."""
    return np.asarray(elapsed_s - np.maximum.accumulate(np.where(marked, elapsed_s, first_s)))
