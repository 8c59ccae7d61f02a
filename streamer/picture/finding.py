"""Find the endoscope picture inside a frame's borders and text panels."""

from collections import deque

import numpy as np

from streamer.errors import GraderError
from streamer.pixels import WHOLE, Box, Pixels, resize

from .doubled import first_view
from .motion import Motion
from .tiles import Screen
from .tissue import Sides, tissue_in

THUMBNAIL = 192  # side of the square on which the picture is looked for
_SEAM = 4  # a box this many of its pixels past a tile's side is still the tile's
_MOVES = 0.1  # the least share of a moving picture; a clock is less
_LARGER = 1.25  # of two pictures that are nearer in area than this, either may be found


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


def find_picture(frame: Pixels) -> Box | None:
    """The box around the largest picture of tissue, or None if the frame shows none."""
    small = resize(frame, THUMBNAIL, THUMBNAIL)
    return _picture_in(small, Screen().main_tile(small, live=np.zeros(small.shape[:2], np.uint8)))


def _picture_in(small: Pixels, tile: Sides | None) -> Box | None:
    if tile is None:
        return None
    found = tissue_in(small)
    astray = found is None or max(*np.subtract(tile, found)[:2], *np.subtract(found, tile)[2:]) > _SEAM
    if astray and tile != WHOLE.pixels(THUMBNAIL, THUMBNAIL):
        (left, top, right, bottom), alone = tile, np.zeros_like(small)
        alone[top:bottom, left:right] = small[top:bottom, left:right]
        found = tissue_in(alone)
    return first_view(small, Box(*(side / THUMBNAIL for side in found))) if found else None


def twin_of(frame: Pixels, box: Box) -> Box | None:
    """Another picture about as large, as a sheet of captures has, or a screen with two kinds of light."""
    if box.area > _LARGER / (1 + _LARGER):
        return None
    rest = resize(frame, THUMBNAIL, THUMBNAIL)
    box.cut(rest)[:] = 0
    return other if (other := find_picture(rest)) and _LARGER * other.area > box.area else None


class PictureTracker:
    """A steady box for a video. One frame's box shrinks whenever a side of the view is in shadow."""

    EVERY_S = 0.5

    def __init__(self) -> None:
        self.box = Box()
        self.twin: Box | None = None  # a second moving picture, which has as good a claim
        self._seen: deque[Box] = deque(maxlen=20)
        self._screen, self._motion = Screen(), Motion(THUMBNAIL)
        self._next_s = 0.0

    @property
    def found(self) -> bool:
        return bool(self._seen)

    def due(self, time_s: float) -> bool:
        return len(self._seen) < 3 or time_s >= self._next_s

    def look(self, frame: Pixels, time_s: float) -> None:
        self._next_s = time_s + self.EVERY_S
        self._motion.look(small := resize(frame, THUMBNAIL, THUMBNAIL), time_s)
        if found := _picture_in(small, self._screen.main_tile(small, self._motion.live)):
            self._follow(found)
        self.twin = self._moving_twin(small)

    def _follow(self, found: Box) -> None:
        if self._seen and self.box.shared(found) < 0.25 * min(self.box.area, found.area):
            if not self._takes_over(found):
                return
            self._seen.clear()
        elif self._holds_all_motion(found):
            self._seen.clear()
        self._seen.append(found)
        sides = np.sort(self._seen, axis=0)
        outer = len(sides) // 4
        steady = Box(*sides[outer, :2].tolist(), *sides[-1 - outer, 2:].tolist())
        if len(self._seen) == 1 or np.abs(np.subtract(steady, self.box)).max() > 0.012:
            self.box = steady

    def _moving_twin(self, small: Pixels) -> Box | None:
        elsewhere = self._motion.moving.copy()
        self.box.cut(elsewhere)[:] = 0
        if elsewhere.mean() <= _MOVES * self.box.area / _LARGER:  # which spares most screens the search
            return None
        twin = twin_of(small, self.box)
        return twin if twin and twin.cut(elsewhere).mean() > _MOVES else None

    def _takes_over(self, other: Box) -> bool:
        """While the picture is dark, a capture or a panel elsewhere is all that there is. But those don't move."""
        theirs, ours = (box.cut(self._motion.moving).mean() > _MOVES for box in (other, self.box))
        return bool(theirs and (not ours or other.area > _LARGER * self.box.area))

    def _holds_all_motion(self, inner: Box) -> bool:
        """The first looks can't tell captures from the picture that they touch. Once that has moved, they are void."""
        spare = 1 - self.box.shared(inner) / self.box.area
        if spare <= 0.1 or inner.cut(self._motion.live).mean() <= 0.5:
            return False
        rest = self._motion.live.copy()
        inner.cut(rest)[:] = 0
        return bool(self.box.cut(rest).mean() < _MOVES * spare)
