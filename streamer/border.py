"""Find the black around the field of view. Its shape tells the scope, and nothing about the bowel."""

import cv2
import numpy as np

from .picture import Pixels

_BLACK = 32  # the brightest corner that counts as black; a recorder may raise it to 16 and tint it
_NOISE = 12
_RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # blur and sharpening leave a line along the edge


def border_of(picture: Pixels) -> Pixels:
    """A mask that is 255 on whatever is as black as the darkest corner, and is joined to the picture's edge."""
    red, green, blue = cv2.split(picture)
    brightest = cv2.max(cv2.max(red, green), blue)
    ends = (slice(6), slice(-6, None))
    if (black := min(np.median(brightest[rows, columns]) for rows in ends for columns in ends)) > _BLACK:
        return np.zeros_like(brightest)
    dark = cv2.copyMakeBorder((brightest <= black + _NOISE).astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    cv2.floodFill(dark, None, (0, 0), (255,), flags=8)
    return cv2.dilate((dark[1:-1, 1:-1] == 255) * np.uint8(255), _RIM)
