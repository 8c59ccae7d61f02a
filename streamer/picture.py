"""Find the endoscope picture inside a frame's borders and text panels."""

from collections import deque
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .blood import LIT
from .errors import GraderError
from .pigments import pigments_of

Pixels = NDArray[Any]  # uint8, H x W x 3 in RGB order, or a batch of them

THUMBNAIL = 192  # side of the square on which the picture is looked for
MIN_AREA = 0.06  # a smaller patch of tissue is a preview or a logo
_BACKDROP = 0.12  # the least share of the frame


class Box(NamedTuple):
    """A rectangle, in fractions of the frame's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    def pixels(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Left, top, right and bottom in pixels; never empty."""
        left, top = min(round(self.left * width), width - 1), min(round(self.top * height), height - 1)
        return left, top, max(round(self.right * width), left + 1), max(round(self.bottom * height), top + 1)

    def cut(self, image: Pixels) -> Pixels:
        left, top, right, bottom = self.pixels(image.shape[1], image.shape[0])
        return image[top:bottom, left:right]


WHOLE = Box()


def box_of(name: str, crop: tuple[int, int, int, int], width: int, height: int) -> Box:
    """A crop given by hand as x, y, width and height in pixels."""
    x, y, crop_width, crop_height = crop
    if x + crop_width > width or y + crop_height > height:
        raise GraderError(f"{name}: the crop {x},{y},{crop_width},{crop_height} is outside its {width}x{height} frame")
    return Box(x / width, y / height, (x + crop_width) / width, (y + crop_height) / height)


def resize(image: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing. Area averaging is only worth its cost for a strong reduction."""
    strong = image.shape[1] > 1.5 * width or image.shape[0] > 1.5 * height
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if strong else cv2.INTER_LINEAR)


def brightest_of(image: Pixels) -> Pixels:
    """Each pixel's largest channel, many times as fast as `image.max(2)`."""
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)


def find_picture(frame: Pixels) -> Box | None:
    """The box around the largest patch of tissue, or None if the frame shows none."""
    small = resize(frame, THUMBNAIL, THUMBNAIL)
    flat = cv2.morphologyEx(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, np.ones((3, 3))) <= 1
    blank = flat | (brightest_of(small) <= 24)
    red, green, blue = (channel.astype(np.int16) for channel in cv2.split(small))

    def around(coloured: NDArray[np.bool_]) -> Box | None:
        return _around_tissue(small, flat, blank, coloured & (red > 12), red - green < 12)

    # A cool light turns tissue violet, and then blue. So may a panel be, so those count only where there is no other.
    warm, violet = red > green + 3, red > 0.4 * blue + 3
    if found := around(warm & (red > blue + 3)) or around(warm & violet):
        return found
    found = around(violet & (red > 0.7 * green) & (abs(red - green) + abs(red - blue) > 6))
    return found if found and _shows_blood(found.cut(small)) else None


def _shows_blood(patch: Pixels) -> bool:
    middle = Box(0.25, 0.15, 0.85, 0.65).cut(patch)  # clear of text, insets and corners
    return pigments_of(middle, np.flatnonzero(cv2.inRange(middle[..., 1], LIT, 225))).blood_alone


def _around_tissue(
    small: Pixels,
    flat: NDArray[np.bool_],
    blank: NDArray[np.bool_],
    reddish: NDArray[np.bool_],
    pale: NDArray[np.bool_],
) -> Box | None:
    panel = ~reddish & blank
    backdrop = _backdrop(small, ~panel & (~reddish | pale))
    solid, panel = _solid(reddish & ~backdrop), panel | backdrop
    tissue, anything = _largest_patch(solid), _largest_patch(_solid(~panel))
    if tissue is None or anything is None:
        return None
    left, top, right, bottom = tissue
    if flat[top:bottom, left:right].mean() > 0.75:
        return None  # a red bar or banner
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
    if right - left < 0.9 * THUMBNAIL:  # or there is no panel
        solid, panel = solid[top:bottom, left:right], panel[top:bottom, left:right]
        left, right = left + _preview_width(solid, panel), right - _preview_width(solid[:, ::-1], panel[:, ::-1])
    return Box(*(side / THUMBNAIL for side in (left, top, right, bottom)))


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


def _solid(mask: NDArray[np.bool_]) -> Pixels:
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7)))  # text is thinner


def _largest_patch(mask: Pixels) -> tuple[int, int, int, int] | None:
    count, _, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    if count < 2:
        return None
    left, top, width, height, area = stats[1 + stats[1:, cv2.CC_STAT_AREA].argmax()].tolist()
    return (left, top, left + width, top + height) if area >= MIN_AREA * mask.size else None


class PictureTracker:
    """A steady box for a video. One frame's box shrinks whenever a side of the view is in shadow."""

    EVERY_S = 0.5

    def __init__(self) -> None:
        self.box = Box()
        self._seen: deque[Box] = deque(maxlen=20)
        self._next_s = 0.0

    @property
    def found(self) -> bool:
        return bool(self._seen)

    def due(self, time_s: float) -> bool:
        return len(self._seen) < 3 or time_s >= self._next_s

    def look(self, frame: Pixels, time_s: float) -> None:
        self._next_s = time_s + self.EVERY_S
        if (found := find_picture(frame)) is None:
            return
        self._seen.append(found)
        sides = np.sort(self._seen, axis=0)
        outer = len(sides) // 4
        steady = Box(*sides[outer, :2].tolist(), *sides[-1 - outer, 2:].tolist())
        if len(self._seen) == 1 or np.abs(np.subtract(steady, self.box)).max() > 0.012:
            self.box = steady
