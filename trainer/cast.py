"""Fit the gate to a processor's colour cast.

The gate knows stool, dye and a room by their colour, and one picture can't tell a yellow cast from stool. But what a
reader has graded is mostly mucosa, so its median colour shows the cast.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from streamer.gate import NO_CAST, READABLE, Gains, assess, colour_of
from streamer.model.preparation import MUCOSA
from streamer.pixels import Pixels

from .data.layouts import evenly

MOST_STILLS = 300
_MOST_OF_A_FILE = 20
_LIMITS = (0.5, 4.0)  # a picture that needs a gain outside these shows dye or blood, not a cast
_LEAST_GAIN = 0.02  # in the readable share; for less, the gate stays as it was validated


@dataclass(frozen=True)
class Cast:
    gains: Gains
    readable_before: float  # of the pictures that it was fitted on, with the files weighted alike
    readable_after: float

    def __str__(self) -> str:
        return (
            f"The gate now allows for your processor's colour: it passes {self.readable_after:.0%} of a sample of "
            f"your pictures, against {self.readable_before:.0%} without."
        )


def fit_cast(files: Iterable[Sequence[Pixels]]) -> Cast | None:
    """From each file's pictures. None if the gate passes about as many of them without gains."""
    thinned = [evenly(file, _MOST_OF_A_FILE) for file in files if file]
    wanted = [_of_clean_views(gains) for file in thinned if (gains := list(filter(None, map(_own_gains, file))))]
    if not wanted:
        return None
    green, blue = np.median(wanted, 0).round(3).tolist()
    before, after = (
        float(np.mean([np.mean([assess(picture, gains) == READABLE for picture in file]) for file in thinned]))
        for gains in (NO_CAST, (green, blue))
    )
    return Cast((green, blue), round(before, 3), round(after, 3)) if after - before >= _LEAST_GAIN else None


def _of_clean_views(gains: list[Gains]) -> Gains:
    """From the less yellow end of a video: a poorly prepared bowel must not pass for a cast."""
    return sorted(gains, key=lambda each: each[1] / each[0])[len(gains) // 4]


def _own_gains(picture: Pixels) -> Gains | None:
    """What gives it the colour of mucosa. None if it is unreadable even then, as most of a room is."""
    if (colour := colour_of(picture)) is None:
        return None
    green, blue = (MUCOSA[1:] / MUCOSA[0] / np.maximum(colour, 1e-3)).tolist()
    plausible = _LIMITS[0] <= min(green, blue) and max(green, blue) <= _LIMITS[1]
    return (green, blue) if plausible and assess(picture, (green, blue)) == READABLE else None
