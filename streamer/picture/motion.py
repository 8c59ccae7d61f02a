"""Tell the live parts of a screen from captures and panels."""

import cv2
import numpy as np

from streamer.pixels import Pixels

_NOISE = 4  # grey levels, between two thumbnails of a still picture
_FREEZE_S = 60.0  # a picture that has been frozen for less than this is still the live one
_PATCH = np.ones((7, 7), np.uint8)  # smooth mucosa changes only here and there


class Motion:
    """Masks of a video's thumbnails. A new capture is one change, so only two changes running are motion."""

    def __init__(self, side: int) -> None:
        self.moving: Pixels = np.zeros((side, side), np.uint8)
        self.live = self._changed = self.moving
        self._moved_s = np.full((side, side), -np.inf, np.float32)
        self._last: Pixels | None = None

    def look(self, small: Pixels, time_s: float) -> None:
        last, self._last = self._last, cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        if last is not None:
            changed = cv2.medianBlur(cv2.absdiff(self._last, last), 5) > _NOISE
            patches = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, _PATCH)
            self.moving, self._changed = patches & self._changed, patches
            self._moved_s[self.moving > 0] = time_s
            self.live = (self._moved_s > time_s - _FREEZE_S).view(np.uint8)
