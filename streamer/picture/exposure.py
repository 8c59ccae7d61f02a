"""What plain arithmetic can tell of a picture: it is black, too dark or burnt out. The network judges the rest."""

import cv2
import numpy as np

from streamer.pixels import Pixels, brightest_of

_LIT = 40
_LEAST_LIT = 0.3  # of the picture's middle
_BURNT = 225  # in red and green together: mucosa burns out to yellow first
_MOST_BURNT = 0.35
# A fold close to the lens takes the exposure: its red is clipped, and all behind it is dim.
_CLIPPED, _DIM, _MOST_OF_BOTH = 235, 120, 0.3


def exposure_fault(picture: Pixels) -> str | None:
    """A state, or None for a picture that is lit well enough."""
    margin = len(picture) // 10  # corners and captions lie there
    middle = np.ascontiguousarray(picture[margin:-margin:4, margin:-margin:4])
    brightest = brightest_of(middle)
    if np.count_nonzero(brightest > _LIT) < _LEAST_LIT * brightest.size:
        return "no_signal" if np.count_nonzero(brightest < 4) > 0.8 * brightest.size else "dark"
    burnt = cv2.countNonZero(cv2.inRange(middle, (_BURNT, _BURNT, 0), (255, 255, 255)))
    both = min(np.count_nonzero(middle[..., 0] >= _CLIPPED), np.count_nonzero(brightest <= _DIM))
    return "glare" if burnt > _MOST_BURNT * brightest.size or both > _MOST_OF_BOTH * brightest.size else None
