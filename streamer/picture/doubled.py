"""Part two views of one scene that touch, as a processor shows white light beside an enhanced picture.

Alike or round views have no seam between them. But one repeats the other's detail, which no bowel does.
"""

import cv2
import numpy as np

from streamer.pixels import Box, Pixels

_HALF, _PLAY = 64, 8  # half of the thumbnail's width, and how far from that the second view may begin
_REPEATS = 0.4  # a correlation: single pictures reach 0.16, and most doubled ones 0.7


def first_view(frame: Pixels, box: Box) -> Box:
    """The left one of two views in `box`; or `box`, if it holds one."""
    grey = cv2.cvtColor(box.cut(frame), cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, (2 * _HALF, _HALF), interpolation=cv2.INTER_AREA)
    detail = np.sign(cv2.Sobel(grey, cv2.CV_32F, 1, 1, ksize=5))  # blind to brightness, and to level or upright lines
    if not (first := detail[:, _PLAY : _HALF - _PLAY]).any():  # a blank template matches anything
        return box
    likeness = cv2.matchTemplate(detail[:, _HALF:], first, cv2.TM_CCOEFF_NORMED)[0]
    if likeness.max() < _REPEATS:
        return box
    shift = (_HALF - _PLAY + int(likeness.argmax())) / (2 * _HALF)
    return box._replace(right=box.right - shift * (box.right - box.left))
