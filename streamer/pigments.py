"""What colours a picture that doesn't look like mucosa in white light: blood in another light, dye, or neither.

The first two show a scope in a body. Taking them for a room would end a procedure halfway through a dye spray or a
withdrawal in narrow-band light. Of all these pictures, only mucosa that a cool light has turned blue is graded.
"""

from typing import NamedTuple

import cv2
import numpy as np

from .blood import contrast, squareness

_LEAST_PIXELS = 200


class Pigments(NamedTuple):
    """Pallor is the log of green over red, and coolness that of blue over green. A light shifts them, and no more."""

    pallor: float  # the median
    coolness: float  # likewise
    palest: float  # the pallor that a tenth exceed
    spread: float  # of pallor
    slope: float  # of coolness on pallor
    scatter: float  # of coolness about that line
    red_contrast: float  # as a share of green's
    edged: bool  # by right angles, or by a few hard lines with little between them

    @property
    def man_made(self) -> bool:
        return self.edged or self.scatter > 0.2

    @property
    def blood_alone(self) -> bool:
        """Blood shows less in the red channel than in the green, in white light and in narrow bands alike."""
        return not self.edged and 0 < self.red_contrast < (0.8 if self.dyed else 0.92) and self.scatter < 0.06

    @property
    def in_cool_light(self) -> bool:
        """That makes pale mucosa as blue as thin dye does. Narrow-band light is greener than it is blue."""
        return self.blood_alone and self.coolness > 0.03 and self.palest < 0.3

    @property
    def dyed(self) -> bool:
        """A blue dye absorbs red, some green and hardly any blue, and it lies unevenly."""
        in_line = 0 < self.slope < 0.7 and self.scatter < 0.8 * self.spread
        return in_line and self.spread > 0.06 and self.palest > -0.2


def pigments_of(picture: np.ndarray, where: np.ndarray, gains: tuple[float, float] = (1, 1)) -> Pigments:
    """At the given flat indices. Where they are too few to tell, it shows neither blood nor dye."""
    if len(where) < _LEAST_PIXELS:
        return Pigments(0, 0, 0, 0, 0, 0, 0, edged=False)
    colours = cv2.blur(picture, (3, 3)).reshape(-1, 3)[where] * (1, *gains)
    pallor, coolness = np.diff(np.log(colours + 10)).T
    (variance, shared), (_, in_coolness) = np.cov(pallor, coolness) + 1e-7 * np.eye(2)
    red, green = contrast(picture[..., 0]), contrast(picture[..., 1]).take(where)
    usual, sharpest = np.quantile(np.abs(green), (0.5, 0.95)) + 1e-3
    return Pigments(
        pallor=float(np.median(pallor)),
        coolness=float(np.median(coolness)),
        palest=float(np.quantile(pallor, 0.9)),
        spread=float(np.sqrt(variance)),
        slope=float(shared / variance),
        scatter=float(np.sqrt(in_coolness - shared**2 / variance)),
        red_contrast=float((red.take(where) @ green + 1e-6) / (green @ green + 1e-6)),
        edged=bool(squareness(red, where) > 0.4 or sharpest > 9 * usual),
    )
