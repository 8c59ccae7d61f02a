"""Pictures as arrays."""

from typing import Any

import cv2
from numpy.typing import NDArray

Pixels = NDArray[Any]  # uint8, H x W x 3 in RGB order, or a batch of them


def brightest_of(image: Pixels) -> Pixels:
    """Each pixel's largest channel, many times as fast as `image.max(2)`."""
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)
