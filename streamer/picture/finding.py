"""Find the endoscope picture inside a frame's borders and text panels: it is the largest lit region that moves."""

from collections import deque

import cv2
import numpy as np

from streamer.errors import GraderError
from streamer.pixels import Box, Pixels, brightest_of, resize

THUMBNAIL = 192  # side of the square on which the picture is looked for
_BLACK = 24
_EVEN = 21  # a panel keeps its colour for this many pixels, in one direction at least
_TEXT = np.ones((7, 7), np.uint8)  # what is thinner is text, or a line
_LEAST_AREA = 0.06  # of the frame; a smaller region is a preview or a logo
_TWIN = 0.7  # a second region with this share of the first's area has as good a claim
_NOISE = 3  # grey levels, between two thumbnails of a still picture
_REPEATS = 0.4  # the correlation of a box's halves: single pictures reach 0.16, and most doubled ones 0.7


def box_of(name: str, crop: tuple[int, int, int, int], width: int, height: int) -> Box:
    """A crop given by hand as x, y, width and height in pixels."""
    x, y, crop_width, crop_height = crop
    if x + crop_width > width or y + crop_height > height:
        raise GraderError(f"{name}: the crop {x},{y},{crop_width},{crop_height} is outside its {width}x{height} frame")
    return Box(x / width, y / height, (x + crop_width) / width, (y + crop_height) / height)


def crop_of(box: Box, width: int, height: int) -> str:
    """As `--crop` takes it."""
    left, top, right, bottom = box.pixels(width, height)
    return f"{left},{top},{right - left},{bottom - top}"


def find_pictures(frame: Pixels) -> list[Box]:
    """The box around a still's picture, if it shows one; and that of a second picture about as large."""
    small = resize(frame, THUMBNAIL, THUMBNAIL)
    return _rivals(small, _regions(_lit(small)))


class PictureTracker:
    """A steady box for a video. One frame's box shrinks whenever a side of the view is in shadow."""

    EVERY_S = 0.5

    def __init__(self) -> None:
        self.box = Box()
        self.second: Box | None = None  # another moving picture, which has as good a claim
        self._seen: deque[Box] = deque(maxlen=20)
        self._next_s, self._moves = 0.0, False
        self._last: Pixels | None = None
        self._changed, self._moved = np.zeros((2, THUMBNAIL, THUMBNAIL), np.uint8)

    @property
    def found(self) -> bool:
        return bool(self._seen)

    def due(self, time_s: float) -> bool:
        return not self._seen or time_s >= self._next_s

    def look(self, small: Pixels, time_s: float) -> None:
        """At a thumbnail of the whole frame."""
        self._next_s = time_s + self.EVERY_S
        moving = self._follow_motion(small)
        regions = _regions(lit := _lit(small))
        # What moves within a much larger picture is an instrument, or the live inset of a frozen view.
        live = [
            box
            for box in _regions(lit & self._moved)
            if all(box.area > each.area / 3 for each in regions if each.shared(box))
        ]
        if live and not self._moves:  # until now a capture or a panel may have passed for the picture
            self._moves = True
            self._seen.clear()
        found = _rivals(small, live if self._moves else regions)
        self.second = found[1] if len(found) > 1 and found[1].cut(moving).mean() > 0.1 else None
        if found:
            self._seen.append(found[0])
            self._steady()
            if len(self._seen) == self._seen.maxlen and _agree(found[0], self.box):  # then half as many looks will do
                self._next_s += self.EVERY_S

    def _follow_motion(self, small: Pixels) -> Pixels:
        """1 where it moves now. A new capture is one change, so only two changes running are motion."""
        last, self._last = self._last, cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        changed = cv2.medianBlur(cv2.absdiff(self._last, self._last if last is None else last), 3) > _NOISE
        patches = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, _TEXT)  # smooth mucosa changes in places
        moving, self._changed = np.bitwise_and(patches, self._changed), np.asarray(patches, np.uint8)
        self._moved |= moving
        return moving

    def _steady(self) -> None:
        """The outer quartile of each side, among the boxes at the place where the picture has mostly been."""
        centre = Box(*np.sort(self._seen, axis=0)[len(self._seen) // 2])
        sides = np.sort([box for box in self._seen if box.shared(centre) > 0.25 * box.area] or self._seen, axis=0)
        outer = len(sides) // 4
        steady = Box(*sides[outer, :2].tolist(), *sides[-1 - outer, 2:].tolist())
        if len(self._seen) == 1 or not _agree(steady, self.box):
            self.box = steady


def _agree(one: Box, other: Box) -> bool:
    return all(abs(side - same) <= 0.012 for side, same in zip(one, other, strict=True))


def _lit(small: Pixels) -> Pixels:
    """1 where a thumbnail is neither black nor part of an even panel."""
    grey, run = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.ones((1, _EVEN), np.uint8)
    along, down = (cv2.erode(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, each), each) for each in (run, run.T.copy()))
    return (brightest_of(small) > _BLACK).view(np.uint8) & (cv2.min(along, down) > 1)


def _regions(mask: Pixels) -> list[Box]:
    """Largest first."""
    _, _, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(mask, cv2.MORPH_OPEN, _TEXT), connectivity=4)
    large = (each for each in stats[1:].tolist() if each[4] >= _LEAST_AREA * mask.size)
    boxes = (Box(*(side / len(mask) for side in (x, y, x + width, y + height))) for x, y, width, height, _ in large)
    return sorted(boxes, key=lambda box: -box.area)


def _rivals(small: Pixels, regions: list[Box]) -> list[Box]:
    """The largest region; or two of about one size, from the left."""
    if len(regions) > 1 and regions[1].area > _TWIN * regions[0].area and not regions[0].shared(regions[1]):
        return sorted(regions[:2], key=lambda box: box.left + box.top)
    return _halves(small, regions[0]) if regions else []


def _halves(small: Pixels, box: Box) -> list[Box]:
    """Two views of one scene may touch. Then one half repeats the other's detail, which no bowel does."""
    half, play = 64, 8
    grey = cv2.resize(
        cv2.cvtColor(box.cut(small), cv2.COLOR_RGB2GRAY), (2 * half, half), interpolation=cv2.INTER_LINEAR
    )
    detail = np.sign(cv2.Sobel(grey, cv2.CV_32F, 1, 1, ksize=5))  # blind to brightness, and to level or upright lines
    if not (first := detail[:, play : half - play]).any():  # a blank template matches anything
        return [box]
    likeness = cv2.matchTemplate(detail[:, half:], first, cv2.TM_CCOEFF_NORMED)[0]
    shift = (half - play + int(likeness.argmax())) / (2 * half) * (box.right - box.left)
    return (
        [box]
        if likeness.max() < _REPEATS
        else [box._replace(right=box.right - shift), box._replace(left=box.left + shift)]
    )
