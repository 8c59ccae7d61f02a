"""Tell tissue from the borders and text panels around it, by colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from streamer.blood import LIT
from streamer.pigments import pigments_of
from streamer.pixels import Box, Pixels, brightest_of

Sides = tuple[int, int, int, int]  # left, top, right and bottom, in pixels

MIN_AREA = 0.06  # a smaller patch of tissue is a preview or a logo
BLACK = 24
_BACKDROP = 0.12  # the least share of the frame


def tissue_in(small: Pixels) -> Sides | None:
    """Around the largest patch of tissue in a thumbnail, or None if it shows none."""
    flat = cv2.morphologyEx(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, np.ones((3, 3))) <= 1
    blank = flat | (brightest_of(small) <= BLACK)
    red, green, blue = (channel.astype(np.int16) for channel in cv2.split(small))

    def around(coloured: NDArray[np.bool_]) -> Sides | None:
        return _around_tissue(small, flat, blank, coloured & (red > 12), red - green < 12)

    # A cool light turns tissue violet, and then blue. So may a panel be, so those count only where there is no other.
    warm, violet = red > green + 3, red > 0.4 * blue + 3
    if found := around(warm & (red > blue + 3)) or around(warm & violet):
        return found
    found = around(violet & (red > 0.7 * green) & (abs(red - green) + abs(red - blue) > 6))
    return found if found and _shows_blood(small, *found) else None


def _shows_blood(small: Pixels, left: int, top: int, right: int, bottom: int) -> bool:
    middle = Box(0.25, 0.15, 0.85, 0.65).cut(small[top:bottom, left:right])  # clear of text, insets and corners
    return pigments_of(middle, np.flatnonzero(cv2.inRange(middle[..., 1], LIT, 225))).blood_alone


def _around_tissue(
    small: Pixels,
    flat: NDArray[np.bool_],
    blank: NDArray[np.bool_],
    reddish: NDArray[np.bool_],
    pale: NDArray[np.bool_],
) -> Sides | None:
    panel = ~reddish & blank
    backdrop = _backdrop(small, ~panel & (~reddish | pale))
    solid, panel = solid_of(reddish & ~backdrop), panel | backdrop
    tissue, anything = _largest_patch(solid), _largest_patch(solid_of(~panel))
    if tissue is None or anything is None:
        return None
    left, top, right, bottom = tissue
    if flat[top:bottom, left:right].mean() > 0.75 or _is_shaded(small[top:bottom, left:right]):
        return None  # a red bar or panel
    # Pale, dyed or glaring tissue is not reddish, so a side counts only where a panel lies beyond it.
    beyond = (
        panel[top:bottom, max(left - 8, 0) : left],
        panel[max(top - 8, 0) : top, left:right],
        panel[top:bottom, right : right + 8],
        panel[bottom : bottom + 8, left:right],
    )
    left, top, right, bottom = (
        side if strip.size == 0 or strip.mean() > 0.4 else outermost(side, wider)
        for side, wider, strip, outermost in zip(tissue, anything, beyond, (min, min, max, max), strict=True)
    )
    if right - left < 0.9 * small.shape[1]:  # or there is no panel
        solid, panel = solid[top:bottom, left:right], panel[top:bottom, left:right]
        left, right = left + _preview_width(solid, panel), right - _preview_width(solid[:, ::-1], panel[:, ::-1])
    return left, top, right, bottom


def _is_shaded(patch: Pixels) -> bool:
    """Between its text, a panel changes in one direction at most."""
    grey = cv2.cvtColor(patch[::3, ::3], cv2.COLOR_RGB2GRAY)
    return any((np.abs(grey - np.median(grey, axis, keepdims=True)) <= 1).mean() > 0.55 for axis in (0, 1))


def _preview_width(tissue: Pixels, panel: NDArray[np.bool_]) -> int:
    """How far a preview sticks out at the upper or lower left. It would bring in the panel, with the patient's name.

    A field of view is widest at half its height, so its own edge has tissue in both halves.
    """
    height, width = tissue.shape
    for half in (slice(round(0.55 * height)), slice(round(0.45 * height), None)):
        out = int(tissue[half].any(0).argmax())
        if 0.04 * width <= out <= 0.35 * width and panel[half, :out].mean() > 0.3:  # the rest may be text
            return out
    return 0


def _backdrop(small: Pixels, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A panel that is noisy, or a warm grey or black, is known by being one colour over much of the frame."""
    if (sampled := among[::3, ::3]).mean() >= _BACKDROP:
        colours = small[::3, ::3][sampled]
        bins = colours // 8 @ np.array([1024, 32, 1])
        colour = np.median(colours[bins == np.bincount(bins).argmax()], 0)
        alike = cv2.inRange(small, colour - 5, colour + 5) > 0
        # A dark lumen or a burnt-out wall can be as even, but doesn't reach across the frame.
        if alike.mean() >= _BACKDROP and max(alike.mean(0).max(), alike.mean(1).max()) > 0.7:
            return alike
    return np.zeros_like(among)


def solid_of(mask: np.ndarray) -> Pixels:
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7)))  # text is thinner


def _largest_patch(mask: Pixels) -> Sides | None:
    count, _, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    if count < 2:
        return None
    left, top, width, height, area = stats[1 + stats[1:, cv2.CC_STAT_AREA].argmax()].tolist()
    return (left, top, left + width, top + height) if area >= MIN_AREA * mask.size else None
