"""A continuous severity for a procedure, from 0 to 3. It is unvalidated."""

import numpy as np

from streamer.grades import GRADES

from .timeline import Looks

VIEW_S = 0.5  # of each view counts; a new one begins no sooner


def severity_of(looks: Looks, view_starts: list[float]) -> float | None:
    """The mean expected grade over the distinct views. Each counts once, however long the scope stayed on it."""
    firsts, stops = (np.searchsorted(looks.times, np.add(view_starts, after_s - 1e-4)) for after_s in (0, VIEW_S))
    totals, seen = np.append(0, np.cumsum(looks.probabilities @ GRADES)), stops > firsts
    return (
        round(float(np.mean((totals[stops] - totals[firsts])[seen] / (stops - firsts)[seen])), 2)
        if seen.any()
        else None
    )
