"""Tell when a video's picture is frozen.

A recorder's grain, flicker and codec change a frozen picture's pixels as much as a steady hand does, but move nothing.
"""

import cv2
import numpy as np

from streamer.pixels import Pixels, resize

_SIDE = 64
_SAME = 0.7  # a mean change in grey levels that is too small to look into
_OTHER = 8  # a median change that no recorder makes
_MOVED = 0.002  # a shift, as a share of the side
_LIVE_INSET = 0.3  # of the view may move: a processor that freezes the picture goes on showing the live one, small
FROZEN_AFTER_S = 0.9
_SOON_S = 0.15  # a view younger than this isn't searched for a shift, which spares most frames at a high rate


class FreezeDetector:
    """For one source's pictures in order."""

    def __init__(self) -> None:
        self._first: Pixels | None = None
        self._since_s = 0.0

    def __call__(self, picture: Pixels, time_s: float) -> bool:
        # Compared with the view's first frame, not the previous one, or slow movement would pass for none.
        view = resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), _SIDE, _SIDE)[8:56, 12:60]
        if self._first is None or self._moved(self._first, view, time_s):
            self._first, self._since_s = view, time_s
        return time_s - self._since_s > FROZEN_AFTER_S

    def _moved(self, first: Pixels, view: Pixels, time_s: float) -> bool:
        change = cv2.absdiff(view, first)
        if np.count_nonzero(change > _OTHER) > change.size / 2:
            return True
        if time_s - self._since_s < _SOON_S or change.mean() <= _SAME:
            return False
        # An inset's own flow would spread over its surroundings, so the parts that changed most are put back.
        blocks = cv2.blur(change, (5, 5))
        calm = blocks <= max(np.quantile(blocks, 1 - _LIVE_INSET), _OTHER / 2)
        return bool(np.median(_shifts(first, np.where(calm, view, first))[calm]) > _MOVED)


def _shifts(first: Pixels, view: Pixels) -> np.ndarray:
    """How far each pixel has moved. The flow is damped where contrast is low, so that is evened out first."""
    gain = 40 / max(float(first.std()), 1)
    before, after = (np.float32(gain) * image for image in (first, view))
    flow = np.empty((*first.shape, 2), np.float32)
    cv2.calcOpticalFlowFarneback(
        before, after, flow, pyr_scale=0.5, levels=0, winsize=21, iterations=1, poly_n=5, poly_sigma=1.1, flags=0
    )
    return np.asarray(np.hypot(flow[..., 0], flow[..., 1]) / _SIDE)
