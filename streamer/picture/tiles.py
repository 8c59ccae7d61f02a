"""Cut a screen into its rectangles: the picture, previews, captures and panels.

These may touch, and be as red as each other. But they part along a seam: a level or upright step of colour that no
picture crosses. The side of an inset or an instrument is none, since the picture goes on around it.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from streamer.pixels import Pixels, brightest_of

from .tissue import BLACK, MIN_AREA, Sides, solid_of

_FAINT = 6  # a smaller step doesn't count
_PLAIN = 8  # and one this large counts in full
_BEYOND = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0], np.uint8)[:, None]  # past the width of a frame's line
_NEARBY = np.array([1] * 20 + [0] * 29, np.uint8)[:, None]  # as far as the next edge of a codec's block
_STANDS_OUT = 2.5  # a seam's step over the texture beside it, and its length over that of the steps nearby
_SHORTEST, _SPANNED = 30, 0.4  # a seam's least length in pixels, and as a share of what it cuts
_CROSSING = 13  # pixels on end without a step: the picture goes on
_RIM = 2  # a step is this wide
_EVEN = 21  # a panel keeps its grey for this many pixels, in one direction at least
_KEPT = 0.7  # of the earlier looks' evidence, at each new one


def steps_of(picture: Pixels, times: float) -> Pixels:
    """The change of colour across each row, where it is `times` that on one side or the other. Texture has no such."""
    change = cv2.copyMakeBorder(brightest_of(cv2.absdiff(picture[2:], picture[:-2])), 1, 1, 0, 0, cv2.BORDER_CONSTANT)
    calm = cv2.min(cv2.dilate(change, _BEYOND), cv2.dilate(change, _BEYOND[::-1].copy()))
    stands_out = cv2.compare(change, cv2.max(cv2.convertScaleAbs(calm, alpha=times), _FAINT), cv2.CMP_GT)
    return cv2.bitwise_and(change, stands_out)


class Screen:
    """A source's layout. Seams stay while the view moves, so each look at a video makes them plainer."""

    def __init__(self) -> None:
        self._evidence: np.ndarray | None = None

    def main_tile(self, small: Pixels, live: Pixels) -> Sides | None:
        """Of a square thumbnail: the `live` tile with most tissue, or else any. None if all are too small."""
        lit = (brightest_of(small) > BLACK).view(np.uint8)
        varied = (_varied(small) | live) & lit
        turned = map(cv2.transpose, (small, varied, live))
        seen = np.array([_evidence(small, varied, live), _evidence(*turned)], np.float32)
        self._evidence = seen if self._evidence is None else seen + _KEPT * (self._evidence - seen)
        level, upright = (_Seams(*each) for each in self._evidence)
        red, green, _ = cv2.split(small)
        warm = lit & (cv2.subtract(red, green) > 3)
        tissue = solid_of(varied & warm)
        moving, anything, least = tissue & live, varied | warm, MIN_AREA * lit.size

        def rank(tile: Sides) -> tuple[bool, int, int]:
            """Blue or very smooth mucosa has too little `tissue` to go by."""
            amount = _count(tissue, tile)
            return _count(moving, tile) > max(amount / 2, least), amount * (amount > least / 2), _count(anything, tile)

        return max(_tiles(level, upright, len(small)), key=rank, default=None)


def _count(mask: Pixels, tile: Sides) -> int:
    left, top, right, bottom = tile
    return cv2.countNonZero(mask[top:bottom, left:right])


def _varied(small: Pixels) -> Pixels:
    grey, run = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.ones((1, _EVEN), np.uint8)
    along, down = (cv2.erode(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, each), each) for each in (run, run.T.copy()))
    return (cv2.min(along, down) > 2).view(np.uint8)


def _evidence(small: Pixels, varied: Pixels, live: Pixels) -> tuple[Pixels, Pixels]:
    """For a level seam at each pixel, up to `_PLAIN`: a step, or the edge of what moves. Against: a picture crosses."""
    steps = cv2.min(steps_of(small, _STANDS_OUT), _PLAIN)
    steps[1:-1] = cv2.max(steps[1:-1], (live[2:] ^ live[:-2]) * _PLAIN)
    return steps, np.roll(varied, _RIM, 0) & np.roll(varied, -_RIM, 0) & (steps == 0)


class _Seams:
    """The level seams of a screen, or the upright ones of its transpose."""

    def __init__(self, steps: np.ndarray, crossed: np.ndarray) -> None:
        unbroken = cv2.blur(crossed, (_CROSSING, 1)) > 0.8
        # Two pictures are alike here and there, so a lone pixel without a step weighs little.
        self._steps = cv2.integral(steps / _PLAIN, sdepth=cv2.CV_32F)
        self._against = cv2.integral(0.5 * crossed + np.float32(10) * unbroken, sdepth=cv2.CV_32F)

    def plainest(self, left: int, top: int, right: int, bottom: int) -> tuple[float, int]:
        """How far the plainest seam in a tile is over what it needs, and its row."""
        rows = slice(top + _RIM, bottom - _RIM + 1)
        length, against = (np.diff(sums[rows, right] - sums[rows, left]) for sums in (self._steps, self._against))
        above, below = (
            cv2.dilate(length[:, None], side, borderType=cv2.BORDER_CONSTANT, borderValue=(right - left,))[:, 0]
            for side in (_NEARBY, _NEARBY[::-1].copy())
        )
        least = max(_SHORTEST, _SPANNED * (right - left))
        over = length - np.maximum(np.maximum(against, least), _STANDS_OUT * np.minimum(above, below))
        return float(over.max()), rows.start + int(over.argmax())


def _tiles(level: _Seams, upright: _Seams, side: int) -> Iterator[Sides]:
    """The plainest seam is cut first, so that a preview's edge doesn't go on through the picture."""
    uncut = [(0, 0, side, side)]
    while uncut:
        left, top, right, bottom = tile = uncut.pop()
        if (right - left) * (bottom - top) < MIN_AREA * side**2:
            continue
        (across, row), (down, column) = level.plainest(*tile), upright.plainest(top, left, bottom, right)
        if max(across, down) < 0:
            yield tile
        elif across > down:
            uncut += [(left, top, right, row), (left, row + 1, right, bottom)]
        else:
            uncut += [(left, top, column, bottom), (column + 1, top, right, bottom)]
