"""Cut the endoscope picture out of a decoded frame. Cropping and shrinking come before the conversion to RGB."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np
from av import VideoFrame
from av.filter import Graph

from streamer.pixels import Box, Pixels

from .colour import is_untagged_hd, is_wide
from .planes import has_plain_planes, shrunk_by_planes

_local = threading.local()  # a filter graph serves one thread


def shrunk(frame: VideoFrame, box: Box, width: int, height: int) -> Pixels:
    """The box of the stored frame at that size, in RGB."""
    return (shrunk_by_planes if has_plain_planes(frame) else shrunk_by_ffmpeg)(frame, box, width, height)


def shrunk_by_ffmpeg(frame: VideoFrame, box: Box, width: int, height: int) -> Pixels:
    """For any format, and the reference for the quicker ways."""
    matrix, wide = "bt709" if is_untagged_hd(frame) else "auto", is_wide(frame)
    if not hasattr(_local, "graph"):
        _local.graph = lru_cache(maxsize=4)(_graph)
    shape = (frame.width, frame.height, frame.format.name, int(frame.colorspace), int(frame.color_range))
    graph = _local.graph(shape, frame.interlaced_frame, matrix, wide, box, width, height)
    graph.vpush(frame)
    return np.asarray(graph.vpull().to_ndarray(), np.uint8)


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
