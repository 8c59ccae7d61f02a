"""Pictures as arrays, and rectangles in them."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

cv2.setNumThreads(0)  # frames are worked on side by side, and OpenCV's own threads would spin on the same cores

Pixels = NDArray[Any]  # uint8, H x W x 3 in RGB order, or a batch of them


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

    @property
    def area(self) -> float:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)

    def shared(self, other: "Box") -> float:
        """The area that lies in both."""
        return Box(*np.maximum(self, other)[:2], *np.minimum(self, other)[2:]).area

    def cut(self, image: Pixels) -> Pixels:
        left, top, right, bottom = self.pixels(image.shape[1], image.shape[0])
        return image[top:bottom, left:right]


WHOLE = Box()


def resize_exactly(image: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing. A bundle's preparation is defined by this, so it never changes."""
    strong = image.shape[1] > 1.5 * width or image.shape[0] > 1.5 * height
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if strong else cv2.INTER_LINEAR)


def resize(image: Pixels, width: int, height: int) -> Pixels:
    """About as sharp as `resize_exactly`, in a third of the time.

    OpenCV's area averaging is quick only where it halves, so this interpolates to twice the size and then halves. It
    lets noise through as the reduction nears four.
    """
    least, most = sorted((image.shape[1] / width, image.shape[0] / height))
    if 1.5 < most < 4 and least < 3:
        return halved(cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR))
    return resize(halved(image), width, height) if least >= 2 else resize_exactly(image, width, height)


def halved(image: Pixels) -> Pixels:
    """Without an odd last row or column."""
    height, width = (side // 2 for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def brightest_of(image: Pixels) -> Pixels:
    """Each pixel's largest channel, many times as fast as `image.max(2)`."""
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)
