"""Find what surrounds the field of view. Its shape tells the scope, and nothing about the bowel."""

import cv2
import numpy as np
from numpy.typing import NDArray

from streamer.pixels import Pixels, brightest_of

_BLACK = 32  # the brightest corner that counts as black; a recorder may raise it to 16 and tint it
_NOISE = 12
_RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # blur and sharpening leave a line along the edge


def border_of(picture: Pixels) -> Pixels:
    """A mask that is 255 on whatever is as black as the darkest corner, and is joined to the picture's edge."""
    brightest = brightest_of(picture)
    if (black := np.median(_corners(brightest), 1).min()) > _BLACK:
        return np.zeros_like(brightest)
    return _from_edge(brightest <= int(black) + _NOISE)


def surround_of(picture: Pixels) -> Pixels:
    """The same, and also a page or a panel of any even colour but the bowel's, where three corners show it."""
    corners = _corners(picture).astype(int)
    colour = np.sort(corners.reshape(-1, 3), 0)[corners[..., 0].size // 2]
    alike = (np.abs(corners - colour).max(2) <= _NOISE).mean(1) > 0.75
    if alike.sum() < 3 or colour.max() <= _BLACK or colour[0] > colour[1] + _NOISE:
        return border_of(picture)
    panel = _from_edge(cv2.inRange(picture, colour - _NOISE, colour + _NOISE) > 0)
    return _from_edge((panel > 0) | (brightest_of(picture) <= 2 * _NOISE))  # the scope's own black may lie within it


def _corners(picture: Pixels) -> Pixels:
    ends = (slice(6), slice(-6, None))
    return np.array([picture[rows, columns].reshape(-1, *picture.shape[2:]) for rows in ends for columns in ends])


def _from_edge(chosen: NDArray[np.bool_]) -> Pixels:
    framed = cv2.copyMakeBorder(chosen.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    cv2.floodFill(framed, None, (0, 0), (255,), flags=8)
    return cv2.dilate((framed[1:-1, 1:-1] == 255) * np.uint8(255), _RIM)
