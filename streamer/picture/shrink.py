"""Cut the endoscope picture out of a decoded frame. Cropping and shrinking come before the conversion to RGB."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np
from av import VideoFrame
from av.filter import Graph

from streamer.pixels import WHOLE, Box, Pixels

from .halve import halved

_UNSPECIFIED = 2  # FFmpeg's number for a colour matrix that the file doesn't state
_WIDE_GAMUTS, _HIGH_RANGES = (9, 11, 12), (16, 18)  # its numbers for BT.2020 and the two P3s; for PQ and HLG
_local = threading.local()  # a filter graph serves one thread


def shrunk(frame: VideoFrame, box: Box, width: int, height: int) -> Pixels:
    """The box of the stored frame at that size, in RGB."""
    matrix, wide = colour_matrix(frame), is_wide(frame)
    if not wide and (half := halved(frame, box, width, height)) is not None:
        frame, box = half, WHOLE
    if not hasattr(_local, "graph"):
        _local.graph = lru_cache(maxsize=4)(_graph)
    shape = (frame.width, frame.height, frame.format.name, int(frame.colorspace), int(frame.color_range))
    graph = _local.graph(shape, frame.interlaced_frame, matrix, wide, box, width, height)
    graph.vpush(frame)
    return np.asarray(graph.vpull().to_ndarray(), np.uint8)


def colour_matrix(frame: VideoFrame) -> str:
    """Players take an untagged HD picture as BT.709; FFmpeg would take it as BT.601, which JPEG is at any size."""
    untagged_hd = frame.colorspace == _UNSPECIFIED and frame.height >= 720 and frame.width >= 720
    return "bt709" if untagged_hd and not frame.format.name.startswith("yuvj") else "auto"


def is_wide(frame: VideoFrame) -> bool:
    return frame.color_primaries in _WIDE_GAMUTS or frame.color_trc in _HIGH_RANGES


def _graph(
    shape: tuple[Any, ...], interlaced: bool, matrix: str, wide: bool, box: Box, width: int, height: int
) -> Graph:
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
        # After shrinking, since it takes three times as long.
        *(
            [graph.add("format", "yuv444p16le"), graph.add("scale", "out_primaries=bt709:out_transfer=bt709")]
            if wide
            else []
        ),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph
