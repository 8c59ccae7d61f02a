"""The endoscope picture of a video's frame or of a still, ready to be cut out at any size."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from streamer.errors import GraderError
from streamer.pixels import WHOLE, Box, Pixels, resize
from streamer.sources.limits import check_size
from streamer.sources.stills import read_still

from .finding import THUMBNAIL, PictureTracker, box_of, crop_of, find_pictures

if TYPE_CHECKING:  # stills are read on machines without PyAV too
    from av import VideoFrame

    from streamer.sources.decoder import Decoded

Crop = tuple[int, int, int, int]

log = logging.getLogger("streamer")


class View(Protocol):
    def square(self, side: int) -> Pixels | None:
        """Upright and squashed to a square, as a model takes it. None if it can't be read."""

    def to_scale(self, longest: int) -> Pixels:
        """Upright and in its true proportions, for people to look at."""


@dataclass(frozen=True)
class VideoView:
    frame: "VideoFrame"
    box: Box  # in the stored frame
    pixel_aspect: float = 1.0
    found: bool = True  # or the box is the whole frame, which may be all patient panel
    dual_view: Sequence[str] = ()  # on a screen with two pictures: the `--crop` of this one, and of the other

    def square(self, side: int) -> Pixels:
        return self._cut(side, side)

    def to_scale(self, longest: int) -> Pixels:
        left, top, right, bottom = self.box
        width, height = (right - left) * self.frame.width * self.pixel_aspect, (bottom - top) * self.frame.height
        return self._cut(*(max(2, round(side * longest / max(width, height) / 2) * 2) for side in (width, height)))

    def _cut(self, width: int, height: int) -> Pixels:
        return np.ascontiguousarray(np.rot90(_shrunk(self.frame, self.box, width, height), quarter_turns(self.frame)))


class PictureFollower:
    """Gives the views of one source's frames, in order."""

    def __init__(self, name: str, crop: Crop | None) -> None:
        self._name, self._crop = name, crop
        self._size, self._tracker = (0, 0), PictureTracker()

    def __call__(self, decoded: "Decoded") -> VideoView | None:
        if (frame := decoded.pixels) is None:
            return None
        time_s, pixel_aspect = decoded.time_s, decoded.pixel_aspect
        turns = quarter_turns(frame)
        upright = (frame.height, frame.width) if turns % 2 else (frame.width, frame.height)
        if upright != self._size:
            check_size(self._name, frame.width, frame.height)
            self._size, self._tracker = upright, PictureTracker()
        if self._crop:
            return VideoView(frame, _turned(box_of(self._name, self._crop, *upright), turns), pixel_aspect)
        if (tracker := self._tracker).due(time_s):
            tracker.look(_shrunk(frame, WHOLE, THUMBNAIL, THUMBNAIL), time_s)
        crops = (
            [crop_of(_turned(box, -turns), *upright) for box in (tracker.box, tracker.second)] if tracker.second else ()
        )
        return VideoView(frame, tracker.box, pixel_aspect, tracker.found, crops)


@dataclass
class StillView:
    """The image is read when it is first needed, so many can be read side by side."""

    name: str
    read: Callable[[], Pixels]
    crop: Crop | None = None
    path: Path | None = None
    error: GraderError | None = field(default=None, init=False)  # why it can't be read
    _picture: Pixels | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, path: Path, crop: Crop | None = None) -> "StillView":
        return cls(str(path), partial(read_still, path), crop, path=path)

    def picture(self) -> Pixels:
        if self._picture is None:
            height, width = (image := self.read()).shape[:2]
            box, *others = (
                [box_of(self.name, self.crop, width, height)] if self.crop else find_pictures(image) or [WHOLE]
            )
            if others:
                place = crop_of(box, width, height)
                log.warning(
                    "%s: it shows several pictures, and only the one at %s is graded; a crop picks one",
                    self.name,
                    place,
                )
            self._picture = box.cut(image)
        return self._picture

    def square(self, side: int) -> Pixels | None:
        try:
            return resize(self.picture(), side, side)
        except GraderError as error:
            self.error = error
            return None

    def to_scale(self, longest: int) -> Pixels:
        height, width = self.picture().shape[:2]
        return resize(self.picture(), *(max(1, round(side * longest / max(width, height))) for side in (width, height)))


def read_picture(path: Path, side: int) -> Pixels:
    """The endoscope picture in a still, squashed to a square."""
    return resize(StillView.of(path).picture(), side, side)


def is_on_card(frame: "VideoFrame") -> bool:
    return frame.format.name == "cuda"


def _shrunk(frame: "VideoFrame", box: Box, width: int, height: int) -> Pixels:
    from . import card, shrink

    if is_on_card(frame):
        return card.cut([frame], box, width, height).pictures[0]
    return shrink.shrunk(frame, box, width, height)


def quarter_turns(frame: "VideoFrame") -> int:
    """Quarter turns, counter-clockwise, that set the frame upright."""
    return round(frame.rotation / 90) % 4


def _turned(box: Box, turns: int) -> Box:
    """By quarter turns, clockwise."""
    for _ in range(turns % 4):
        box = Box(1 - box.bottom, box.left, 1 - box.top, box.right)
    return box
