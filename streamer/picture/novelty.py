"""Tell when the scope has moved on to another view, however long it stayed on the last."""

from collections import deque

import cv2
import numpy as np

from streamer.pixels import Pixels

_SIDE = 16  # so coarse that a hand's tremor changes little
_SAME = 0.8  # the least correlation of two looks at one spot
_REMEMBERED = 12  # views; a scope that sways about one spot comes back to them


class NewViews:
    """For one source's readable pictures in order."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=_REMEMBERED)

    def __call__(self, square: Pixels) -> bool:
        margin = len(square) // 8  # the corners are the same in every view
        green = cv2.resize(
            square[margin:-margin:2, margin:-margin:2, 1], (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
        ).astype(np.float32)
        shape = (green - cv2.blur(green, (7, 7))).ravel()  # without the light's fall to the sides, likewise
        shape /= np.linalg.norm(shape) + 1e-6
        if new := not any(shape @ seen > _SAME for seen in self._recent):
            self._recent.append(shape)
        return new
