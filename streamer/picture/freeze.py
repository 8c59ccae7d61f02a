"""Tell for how long a video's picture has stood still.

A recorder's grain, flicker and codec change a frozen picture's pixels as much as a steady hand does, but move nothing.
"""

import cv2
import numpy as np

from streamer.insets import InsetSearch
from streamer.pixels import Pixels, resize

_SIDE = 64
_SAME = 0.7  # a mean change in grey levels that is too small to look into
_OTHER = 8  # a median change that no recorder makes
_MOVED = 0.002  # a mean shift, as a share of the side
_SOON_S = 0.15  # a view younger than this isn't searched for a shift, which spares most frames at a high rate


class Stillness:
    def __init__(self, insets: InsetSearch) -> None:
        self._insets = insets
        self._first: Pixels | None = None
        self._since_s = 0.0
        self._live: np.ndarray = np.zeros(0, bool)  # the insets seen over this view

    def __call__(self, picture: Pixels, time_s: float) -> float:
        # Compared with the view's first frame, not the previous one, or slow movement would pass for none.
        view = _coarse(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
        if self._first is None or self._moved(self._first, view, picture, time_s):
            self._first, self._since_s, self._live = view, time_s, np.zeros(view.shape, bool)
        return time_s - self._since_s

    def _moved(self, first: Pixels, view: Pixels, picture: Pixels, time_s: float) -> bool:
        change = cv2.absdiff(view, first)
        if np.count_nonzero(change > _OTHER) > change.size / 2:
            return True
        if time_s - self._since_s < _SOON_S or change.mean() <= _SAME:
            return False
        # A processor that freezes the picture goes on showing the live one, in an inset.
        if (live := self._live | (_coarse(self._insets(picture, time_s)) > 0)).mean() < 0.5:
            self._live = live
        return bool(_shifts(first, np.where(self._live, first, view))[~self._live].mean() > _MOVED)


def _coarse(image: Pixels) -> Pixels:
    return resize(image, _SIDE, _SIDE)[8:56, 16:60]


def _shifts(first: Pixels, view: Pixels) -> np.ndarray:
    """How far each pixel has moved. The flow is damped where contrast is low, so that is evened out first."""
    gain = 40 / max(float(first.std()), 1)
    before, after = (np.float32(gain) * image for image in (first, view))
    flow = np.empty((*first.shape, 2), np.float32)
    cv2.calcOpticalFlowFarneback(
        before, after, flow, pyr_scale=0.5, levels=0, winsize=21, iterations=1, poly_n=5, poly_sigma=1.1, flags=0
    )
    return np.asarray(np.hypot(flow[..., 0], flow[..., 1]) / _SIDE)
