"""Tell when the scope has moved on to another view, however long it stayed on the last."""

from collections import deque

import cv2
import numpy as np

from streamer.pixels import Pixels

_SIDE = 20  # so coarse that a small turn or zoom changes little
_SWAY = 2  # of those cells, either way: a hand's tremor
_SAME = 0.7  # the least correlation of two looks at one spot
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
        shape = green - cv2.blur(green, (9, 9))  # without the light's fall to the sides, likewise
        middle = shape[_SWAY:-_SWAY, _SWAY:-_SWAY]
        if new := not any(cv2.matchTemplate(seen, middle, cv2.TM_CCOEFF_NORMED).max() > _SAME for seen in self._recent):
            self._recent.append(shape)
        return new
