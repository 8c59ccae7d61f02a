"""Find insets: a preview, a position display or a room camera, laid over the picture at one of its edges.

A preview is as red as the picture, so an inset is known by its sides alone. Nothing in a bowel is a level rectangle.
"""

from itertools import combinations

import cv2
import numpy as np
from numpy.typing import NDArray

from streamer.pixels import Pixels, brightest_of, resize_exactly

_SIDE = 256  # lengths are pixels of a picture of this size
_SHORTEST, _LONGEST = 28, 132
_MARGIN = 13  # the widest gap between an inset and the picture's edge
_RIM = 3
_PLAIN = 24  # a step this large counts in full
_LINE = 20  # this much of a level side, and of an upright one, must show
_COVERED = 0.65  # of every side; where both pictures are alike, none of it shows
_CANDIDATES = 6
_FAINT = 6  # a smaller step doesn't count
_BEYOND = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0], np.uint8)[:, None]  # past the width of a frame's line


def insets_of(picture: Pixels, border: Pixels) -> Pixels:
    """A mask that is 255 on the insets. A side that lies in the `border` needn't show."""
    found, small = np.zeros((_SIDE, _SIDE), np.uint8), resize_exactly(picture, _SIDE, _SIDE)
    if len(rows := _pairs(level := _steps(small))) and len(columns := _pairs(upright := _steps(cv2.transpose(small)))):
        outside = np.pad(resize_exactly(border, _SIDE, _SIDE)[1:-1, 1:-1] > 0, 1, constant_values=True)
        level_shown, level_outer = _sides(level, outside, rows, columns)
        upright_shown, upright_outer = _sides(upright, outside.T, columns, rows)
        for i, j in np.argwhere(level_shown & upright_shown.T & (level_outer | upright_outer.T)):
            (top, bottom), (left, right) = rows[i], columns[j]
            cv2.rectangle(found, (left - _RIM, top - _RIM), (right + _RIM, bottom + _RIM), (255,), -1)
    return resize_exactly(found, *picture.shape[1::-1])


def _steps(picture: Pixels) -> Pixels:
    """The change of colour across each row, where it is twice that on one side or the other. Texture has no such."""
    change = cv2.copyMakeBorder(brightest_of(cv2.absdiff(picture[2:], picture[:-2])), 1, 1, 0, 0, cv2.BORDER_CONSTANT)
    calm = cv2.min(cv2.dilate(change, _BEYOND), cv2.dilate(change, _BEYOND[::-1].copy()))
    stands_out = cv2.compare(change, cv2.max(cv2.convertScaleAbs(calm, alpha=2), _FAINT), cv2.CMP_GT)
    return cv2.min(cv2.bitwise_and(change, stands_out), _PLAIN)


def _pairs(steps: Pixels) -> NDArray[np.int_]:
    """The pairs of rows that may be an inset's top and bottom: the straightest steps, and the picture's edges."""
    along = cv2.boxFilter(steps, cv2.CV_16S, (2 * _LINE, 1), normalize=False, borderType=cv2.BORDER_CONSTANT).max(1)
    rows: list[int] = []
    while len(rows) < _CANDIDATES and along[row := int(along.argmax())] >= _LINE * _PLAIN:
        rows.append(row)
        along[max(row - 2, 0) : row + 3] = 0
    pairs = combinations(sorted({0, *rows, _SIDE - 1}), 2)
    return np.array([(top, bottom) for top, bottom in pairs if _SHORTEST <= bottom - top <= _LONGEST])


def _sides(
    steps: Pixels, outside: NDArray[np.bool_], rows: NDArray[np.int_], columns: NDArray[np.int_]
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of rows, between each pair of columns: whether both are sides, and whether one is at the edge."""

    def length(marked: np.ndarray) -> np.ndarray:
        return np.diff(marked.cumsum(2)[..., columns])[..., 0]

    stepped, out, width = steps[rows] / _PLAIN, outside[rows], np.diff(columns)[:, 0]
    shown = (length(np.maximum(stepped, out)) >= _COVERED * width).all(1) & (length(stepped) >= _LINE).any(1)
    outer = (length(out) > 0.9 * width) | (np.minimum(rows, _SIDE - 1 - rows) <= _MARGIN)[..., None]
    return np.asarray(shown), np.asarray(outer.any(1))
