"""Decide whether a picture can be graded and, if not, why. Every measure is taken at one size."""

from functools import cache

import cv2
import numpy as np

from .blood import LIT, bloodless_share, contrast, light_gains, shows_colour, squareness
from .detail import Detail, Region, detail_of
from .insets import InsetSearch
from .picture.freeze import Stillness
from .pigments import Pigments, pigments_of
from .pixels import Pixels, resize
from .sharpness import blur_test

READABLE = "readable"
REASONS = {
    "no_signal": "no signal",
    "dark": "too dark",
    "glare": "glare",
    "blur": "blurred",
    "red_out": "red-out",
    "frozen": "frozen picture",
    "stool": "stool",
    "dye": "dye",
    "other_light": "unusual light",
    "not_endoscope": "not an endoscope picture",
    "damaged": "damaged data",
    "gap": "no frames",
    "excluded": "excluded by the reader",
}
OUTSIDE = frozenset({"no_signal", "dark", "frozen", "not_endoscope", "gap"})  # nothing shows a scope in a body
BY_COLOUR = frozenset({"stool", "dye", "other_light", "not_endoscope"})  # a colour cast can cause these
_REMEDY = "the gate needs fitting to this processor's colour: run python -m trainer adapt."
CAST_HINT = f"If the bowel was clean, {_REMEDY}"
CAST_HINTS = {"stool": CAST_HINT, "other_light": f"Only white light is graded. If it was white, {_REMEDY}"}

Gains = tuple[float, float]  # for green and blue: they undo a processor's colour cast
NO_CAST: Gains = (1.0, 1.0)

_SIDE = 128
_y, _x = np.mgrid[:_SIDE, :_SIDE]
# The middle of the picture, clear of its corners, of burned-in text at the left and of an inset below that.
_MIDDLE = np.flatnonzero((np.hypot(_x - 68, _y - 62) <= 54) & (_x >= 30) & ((_x >= 56) | (_y < 78)))
_AROUND = _MIDDLE[np.argsort(np.arctan2(_y - 62, _x - 72).take(_MIDDLE) % (2 * np.pi), kind="stable")]
_SECTORS = Region(np.sort(_AROUND[: len(_AROUND) // 3 * 3].reshape(3, -1)), _SIDE)


def assess(picture: Pixels, gains: Gains = NO_CAST) -> str:
    """READABLE or a key of REASONS, from this picture alone."""
    small = resize(picture, _SIDE, _SIDE)
    red, green, blue = _middle(small)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    flat = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3))).take(_MIDDLE) <= 1).mean()
    brightest = np.maximum(np.maximum(red, green), blue)
    lit = brightest > LIT
    if lit.mean() < 0.3:
        return "no_signal" if flat > 0.8 and np.median(brightest) < 4 else "dark"
    if (np.minimum(green, red) > 232).mean() > 0.4:
        return "glare"

    def share(pixels: np.ndarray) -> float:
        return float((pixels & lit).sum() / lit.sum())

    if flat > 0.5 and share(_is_pink(red, green, blue)) < 0.6:
        return "no_signal"  # colour bars, a blue screen, a menu: these don't have the processor's cast
    exposed = _MIDDLE[lit & (green < 225)]
    green, blue = green * gains[0], blue * gains[1]
    detail = detail_of(grey, _SECTORS)
    if detail.fine > max(12, 3.2 * detail.coarse):
        return "no_signal"  # snow
    in_red = contrast(small[..., 0])
    bloodless = bloodless_share(in_red, contrast(small[..., 1]), exposed)
    pigments = cache(lambda: pigments_of(small, exposed, gains))  # few frames need them
    # Busier and less red than mucosa: a room. Ulcers through a pale processor are both too, but they show blood.
    if detail.fine > 11 and green.sum() > 0.77 * red.sum() and bloodless > 0.2:
        return _if_not_pink(pigments())
    if share((blue > 1.2 * red) & (green > 1.05 * red)) > 0.2 and not pigments().in_cool_light:
        return _if_blue(pigments())

    def by_colour(green: np.ndarray, blue: np.ndarray) -> str | None:
        if share(is_yellow(red, green, blue)) > 0.5:
            return "stool"
        return "not_endoscope" if share(_is_pink(red, green, blue)) < 0.35 else None

    if reason := by_colour(green, blue):
        for_green, for_blue = light_gains(small, exposed, gains)
        if by_colour(green * for_green, blue * for_blue) and not pigments().in_cool_light:
            return reason if reason == "stool" else _if_not_pink(pigments())
    # Colour alone never sets a frame aside as red-out: a bleeding wall is as red, but it has detail, often in streaks.
    blood_red = green.sum() < 0.42 * red.sum()
    blurred = detail.bare or blur_test()(detail.undirected if blood_red else detail)
    if (detail.edged or not blurred) and _is_scene(in_red, exposed, bloodless):  # blur with grain is bloodless too
        return _if_not_pink(pigments())
    if blurred:
        return "red_out" if detail.flat and blood_red else "blur"
    return READABLE


def _if_blue(found: Pigments) -> str:
    if found.blood_alone and found.palest < 0.3:
        return "other_light"
    return "not_endoscope" if found.man_made and not found.dyed else "dye"


def _if_not_pink(found: Pigments) -> str:
    if found.blood_alone and found.pallor > -0.15:
        return "other_light"
    return "dye" if found.dyed and not found.man_made else "not_endoscope"


def detail_in(picture: Pixels) -> Detail:
    return detail_of(cv2.cvtColor(resize(picture, _SIDE, _SIDE), cv2.COLOR_RGB2GRAY), _SECTORS)


def is_soft(picture: Pixels) -> bool:
    return detail_in(picture).soft


def colour_of(picture: Pixels) -> np.ndarray | None:
    """The median green and blue, as shares of red, where the gate looks. None if that is all dark or burnt out."""
    red, *others = _middle(resize(picture, _SIDE, _SIDE))
    usable = shows_colour(red)
    return np.median(np.array(others)[:, usable] / red[usable], 1) if usable.any() else None


def _middle(small: Pixels) -> np.ndarray:
    return np.ascontiguousarray(small.reshape(-1, 3).take(_MIDDLE, 0).T, np.float32)


def is_yellow(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    return (green - blue > 0.9 * (red - green)) & (blue < 0.58 * green) & (green < 1.3 * red)


def _is_pink(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    return (red > 1.03 * green) & (red > 0.87 * blue)


def _is_scene(red: np.ndarray, where: np.ndarray, bloodless: float) -> bool:
    """Tell a room or a page in warm colours from mucosa, by the contrast in red at the given pixels.

    Where part of a picture is bloodless, hard edges and right angles decide. The weights are rounded from a logistic
    regression of HyperKvasir's folds 0 and 1 against photographs, with the bar moved in favour of mucosa.
    """
    if bloodless < 0.3:
        return False  # whatever instrument or caption lies over it
    hardness = np.log(np.abs(red.take(where)).mean() + 1e-3)
    return bool(8 * bloodless + 12 * squareness(red, where) + 1.2 * hardness > 1.2)


class Gate:
    """`assess` for a video, where a picture can also be frozen."""

    FROZEN_AFTER_S = 0.9

    def __init__(self, gains: Gains = NO_CAST) -> None:
        self.insets, self._gains = InsetSearch(), gains
        self._stillness = Stillness(self.insets)

    def __call__(self, picture: Pixels, time_s: float) -> str:
        still_s, state = self._stillness(picture, time_s), assess(picture, self._gains)
        return "frozen" if state == READABLE and still_s > self.FROZEN_AFTER_S else state
