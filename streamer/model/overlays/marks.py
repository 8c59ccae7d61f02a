"""Paint out what was drawn on the picture: a polyp detector's box, a reader's arrow, a coloured caption."""

import cv2
import numpy as np

from streamer.pixels import Pixels

_WIDEST = 1 / 15  # of the view's side; what is wider is dye, stool or the lumen
_SMALLEST = 1 / 1200  # of its area; what is smaller is the fringe of a glint
_VIVID = 20
_BLACK, _LIT = 24, 100
_RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # a codec spreads a line's colour


def without_marks(view: Pixels, visible: Pixels) -> Pixels:
    """Thin things in black, or in a colour that no bowel has, take the colour of the visible pixels near them.

    White and red ones stay, since glints, ulcers and blood have those colours.
    """
    widest, smallest = round(len(view) * _WIDEST) | 1, visible.size * _SMALLEST
    if cv2.countNonZero(ink := _ink(view, visible, np.ones((widest, widest), np.uint8), smallest)) < smallest:
        return view
    _, parts, stats, _ = cv2.connectedComponentsWithStats(ink)
    if not len(large := 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= smallest)):
        return view
    marks = cv2.dilate(np.isin(parts, large).view(np.uint8), _RIM)
    kept = cv2.merge([((visible > 0) & (marks == 0)).view(np.uint8)] * 3)
    reach = (widest + len(_RIM) + 1,) * 2
    total, count = (cv2.boxFilter(each, cv2.CV_32F, reach, normalize=False) for each in (view * kept, kept))
    return cv2.copyTo(cv2.divide(total, count, dtype=cv2.CV_8U), marks * (count[..., 0] > 0), view.copy())


def _ink(view: Pixels, visible: Pixels, widest: Pixels, smallest: float) -> Pixels:
    red, green, blue = cv2.split(view)
    cool = cv2.addWeighted(not_red := cv2.max(green, blue), 1, red, -1.5, 0)  # more than an ulcer under a blue cast
    yellow = cv2.addWeighted(cv2.min(red, green), 1, blue, -1, -150)  # more than stool
    vivid, brightest = cv2.max(cool, yellow), cv2.max(red, not_red)
    ink = np.zeros(visible.shape, bool)
    if np.count_nonzero(((vivid > _VIVID) | (brightest < _BLACK)) & (shown := visible > 0)) >= smallest:
        ink = cv2.morphologyEx(vivid, cv2.MORPH_TOPHAT, widest) > _VIVID
        ink |= (brightest < _BLACK) & (cv2.morphologyEx(brightest, cv2.MORPH_CLOSE, widest) > _LIT)
    return (ink & shown).view(np.uint8)
