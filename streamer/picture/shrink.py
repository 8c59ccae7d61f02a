"""Cut the endoscope picture out of a decoded frame. Cropping and shrinking come before the conversion to RGB."""

from functools import lru_cache
from typing import Any

import numpy as np
from av import VideoFrame
from av.filter import Graph

from streamer.pixels import WHOLE, Box, Pixels
from streamer.sources.limits import check_size

from .finding import THUMBNAIL, PictureTracker, box_of, crop_of
from .halve import halved

_UNSPECIFIED = 2  # FFmpeg's number for a colour matrix that the file doesn't state


class Shrinker:
    def __init__(self, name: str, crop: tuple[int, int, int, int] | None, pixel_aspect: float = 1.0) -> None:
        self._name, self._crop, self.pixel_aspect = name, crop, pixel_aspect
        self._size = (0, 0)
        self._tracker = PictureTracker()
        self._graph = lru_cache(maxsize=4)(_graph)

    @property
    def found(self) -> bool:
        return bool(self._crop) or self._tracker.found

    def follow(self, frame: VideoFrame, time_s: float) -> None:
        """Keep up with where the picture is."""
        if (frame.width, frame.height) != self._size:
            check_size(self._name, frame.width, frame.height)
            self._size, self._tracker = (frame.width, frame.height), PictureTracker()
            if self._crop:
                self._tracker.box = _turned(box_of(self._name, self._crop, *_upright_size(frame)), _turns(frame))
        if not self._crop and self._tracker.due(time_s):
            self._tracker.look(self._convert(frame, WHOLE, THUMBNAIL, THUMBNAIL), time_s)

    def twins(self, frame: VideoFrame) -> list[str]:
        """Of a screen with two like pictures: the `--crop` of the one that is followed, and of the other."""
        boxes = (self._tracker.box, self._tracker.twin) if self._tracker.twin else ()
        return [crop_of(_turned(box, -_turns(frame)), *_upright_size(frame)) for box in boxes]

    def square(self, frame: VideoFrame, side: int) -> Pixels:
        return np.ascontiguousarray(np.rot90(self._convert(frame, self._tracker.box, side, side), _turns(frame)))

    def to_scale(self, frame: VideoFrame, longest: int) -> Pixels:
        """The picture in its true proportions, for people to look at."""
        box = self._tracker.box
        width, height = (box.right - box.left) * frame.width * self.pixel_aspect, (box.bottom - box.top) * frame.height
        sides = (max(2, round(side * longest / max(width, height) / 2) * 2) for side in (width, height))
        return np.ascontiguousarray(np.rot90(self._convert(frame, box, *sides), _turns(frame)))

    def _convert(self, frame: VideoFrame, box: Box, width: int, height: int) -> Pixels:
        # Players take an untagged HD picture as BT.709; FFmpeg would take it as BT.601.
        matrix = "bt709" if frame.colorspace == _UNSPECIFIED and frame.height >= 720 and frame.width >= 720 else "auto"
        if frame.format.name.startswith("yuvj"):
            matrix = "auto"  # JPEG is BT.601 at any size
        if (half := halved(frame, box, width, height)) is not None:
            frame, box = half, WHOLE
        shape = (frame.width, frame.height, frame.format.name, int(frame.colorspace), int(frame.color_range))
        graph = self._graph(shape, frame.interlaced_frame, matrix, box, width, height)
        graph.vpush(frame)
        return np.asarray(graph.vpull().to_ndarray(), np.uint8)


def _graph(shape: tuple[Any, ...], interlaced: bool, matrix: str, box: Box, width: int, height: int) -> Graph:
    full_width, full_height, pixel_format, colorspace, color_range = shape
    left, top, right, bottom = box.pixels(full_width, full_height // 2 if interlaced else full_height)
    graph = Graph()
    graph.threads = 1
    source = f"video_size={full_width}x{full_height}:pix_fmt={pixel_format}:time_base=1/1000"
    graph.link_nodes(
        graph.add("buffer", f"{source}:pixel_aspect=1/1:colorspace={colorspace}:range={color_range}"),
        *([graph.add("field", "top")] if interlaced else []),  # one field has no combing and is lines enough
        graph.add("crop", f"{right - left}:{bottom - top}:{left}:{top}"),
        graph.add("scale", f"{width}:{height}:flags=area+full_chroma_int+accurate_rnd:in_color_matrix={matrix}"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph


def _turns(frame: VideoFrame) -> int:
    """Quarter turns, counter-clockwise, that set the frame upright."""
    return round(frame.rotation / 90) % 4


def _upright_size(frame: VideoFrame) -> tuple[int, int]:
    return (frame.height, frame.width) if _turns(frame) % 2 else (frame.width, frame.height)


def _turned(box: Box, turns: int) -> Box:
    """By quarter turns, clockwise."""
    for _ in range(turns % 4):
        box = Box(1 - box.bottom, box.left, 1 - box.top, box.right)
    return box
