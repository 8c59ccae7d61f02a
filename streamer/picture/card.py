"""Cut pictures out of frames that NVDEC left on the card. The host's path is the reference, and the fallback."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from av import VideoFrame

from streamer.errors import describe
from streamer.pixels import Box, Pixels

from . import shrink
from .colour import is_wide

if TYPE_CHECKING:
    from torch import Tensor

_FORMATS = ("nv12", "p010le", "p016le")  # that PyAV can hand to torch
_CHECKS = 3  # pictures with detail that must agree before the card is trusted; a source often starts black
_DETAIL = 10.0  # a picture's standard deviation, in levels
_AGAIN = 256  # and then one call in this many is checked
MAX_ERROR = 3.0  # levels, as the mean over a picture's worst colour

log = logging.getLogger("streamer")


class Cut(NamedTuple):
    pictures: Pixels  # N x height x width x 3, on the host
    on_card: "Tensor | None"  # the same, unless the host had to cut them


@dataclass
class _Trust:
    """In the card's work on one kind of frame."""

    agreed: int = 0
    calls: int = 0
    lost: bool = False


def kind_of(frame: VideoFrame) -> tuple[Any, ...]:
    """Frames of one kind can be cut out together."""
    tags = frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc, frame.interlaced_frame
    return _format_of(frame), frame.width, frame.height, *map(int, tags)


@cache
def trust_in(kind: tuple[Any, ...]) -> _Trust:
    return _Trust()


def cut(frames: Sequence[VideoFrame], box: Box, width: int, height: int) -> Cut:
    """The box of each stored frame at that size, in RGB. The frames are of one kind."""
    trust = trust_in(kind_of(frames[0]))
    if not trust.lost:
        try:
            return _on_card(frames, box, width, height, trust)
        except Exception as error:  # whatever the card lacks, the host has
            if not trust.lost:
                log.warning("NVDEC's frames are cut out on the host from here on: %s", describe(error)[:300])
            trust.lost = True
    return Cut(np.stack([shrink.shrunk(_downloaded(frame), box, width, height) for frame in frames]), None)


def _on_card(frames: Sequence[VideoFrame], box: Box, width: int, height: int, trust: _Trust) -> Cut:
    from . import card_pixels

    if (name := _format_of(frames[0])) not in _FORMATS:
        raise ValueError(f"torch can't take frames in {name}")
    if is_wide(frames[0]):
        raise ValueError("wide gamuts and HDR are converted by FFmpeg")
    on_card = card_pixels.shrunk(frames, box, width, height)
    pictures = on_card.cpu().numpy()  # waits for the card, so the frames may then be let go
    trust.calls += 1
    if trust.agreed < _CHECKS or trust.calls % _AGAIN == 0:
        expected = shrink.shrunk_by_ffmpeg(_downloaded(frames[-1]), box, width, height)
        if (error := np.abs(pictures[-1].astype(np.int16) - expected).mean((0, 1)).max()) > MAX_ERROR:
            raise ValueError(f"the card's picture differs from FFmpeg's by {error:.1f} levels (limit {MAX_ERROR:g})")
        trust.agreed += bool(expected.std() > _DETAIL)
    return Cut(pictures, on_card)


def _downloaded(frame: VideoFrame) -> VideoFrame:
    return frame.reformat(format=_format_of(frame))


def _format_of(frame: Any) -> str:
    return str(frame.sw_format.name)
