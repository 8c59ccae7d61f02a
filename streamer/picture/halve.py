"""Halve an HD picture before FFmpeg's scaler sees it, which takes under half the time of scaling it whole."""

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane

from streamer.pixels import Box, Pixels

# In these the colour planes are half the size already, so they pass unchanged. NVDEC gives NV12.
_HALVED_FORMAT = {"yuv420p": "yuv444p", "yuvj420p": "yuvj444p", "nv12": "yuv444p"}
_REDUCTION = 3  # with less, the scaler would have too few pixels left to average, and the picture would be softer


def halved(frame: VideoFrame, box: Box, width: int, height: int) -> VideoFrame | None:
    """The box at half its size, or None where that is no short cut to `width` x `height`."""
    left, top, right, bottom = box.pixels(frame.width, frame.height)
    if right - left < _REDUCTION * width or bottom - top < _REDUCTION * height:
        return None
    bottom_up = any(plane.line_size < 0 for plane in frame.planes)
    if frame.format.name not in _HALVED_FORMAT or frame.interlaced_frame or bottom_up:
        return None
    half = VideoFrame((right - left) // 2, (bottom - top) // 2, _HALVED_FORMAT[frame.format.name])
    half.colorspace, half.color_range = frame.colorspace, frame.color_range
    sources = [_pixels(plane) for plane in frame.planes]
    if frame.format.name == "nv12":  # its two colours take turns in one plane
        sources[1:] = cv2.split(sources[1].reshape(len(sources[1]), -1, 2))
    for step, source, target in zip((2, 1, 1), sources, half.planes, strict=True):
        cut = source[top // 2 * step :, left // 2 * step :][: half.height * step, : half.width * step]
        cv2.resize(cut, (half.width, half.height), _pixels(target)[:, : half.width], interpolation=cv2.INTER_AREA)
    return half


def _pixels(plane: VideoPlane) -> Pixels:
    """With each row's padding."""
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
