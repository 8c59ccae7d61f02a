"""Find the endoscope picture inside a frame's borders and text panels."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from .errors import GraderError
from .pixels import Pixels as Pixels
from .tissue import tissue_in

THUMBNAIL = 192  # side of the square on which the picture is looked for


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


def find_picture(frame: Pixels) -> Box | None:
    """The box around the largest patch of tissue, or None if the frame shows none."""
    found = tissue_in(resize(frame, THUMBNAIL, THUMBNAIL))
    return Box(*(side / THUMBNAIL for side in found)) if found else None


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
