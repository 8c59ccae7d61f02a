"""Shrink an 8-bit YUV picture plane by plane with OpenCV, in about half the time that FFmpeg's scaler takes."""

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane

from streamer.pixels import Box, Pixels, halved, resize

from .colour import is_wide, to_rgb

_FORMATS = {"nv12", *(f"yuv{levels}{chroma}p" for levels in ("", "j") for chroma in (420, 422, 444))}


def has_plain_planes(frame: VideoFrame) -> bool:
    top_down = all(plane.line_size > 0 for plane in frame.planes)
    return frame.format.name in _FORMATS and top_down and not (frame.interlaced_frame or is_wide(frame))


def shrunk_by_planes(frame: VideoFrame, box: Box, width: int, height: int) -> Pixels:
    left, top, right, bottom = box.pixels(frame.width, frame.height)
    x, y = left & ~1, top & ~1  # on whole colour samples, as FFmpeg crops, so that the planes stay in register
    edges = x, y, x + (right - left & ~1), y + (bottom - top & ~1)
    box = Box(*(edge / side for edge, side in zip(edges, (frame.width, frame.height) * 2, strict=True)))
    luma, *colours = (box.cut(_samples(frame, plane)) for plane in frame.planes)
    planes = [resize(luma, width, height), *(_smooth(each, width, height) for each in colours)]
    return cv2.transform(cv2.merge(planes), to_rgb(frame))


def _samples(frame: VideoFrame, plane: VideoPlane) -> Pixels:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
    if frame.format.name == "nv12" and plane.height < frame.height:  # its two colours take turns in one plane
        return rows[:, : 2 * plane.width].reshape(plane.height, plane.width, 2)
    return rows[:, : plane.width]


def _smooth(colour: Pixels, width: int, height: int) -> Pixels:
    """A little softer than `resize`, and quicker. The models learn from JPEGs, whose colour is softer still."""
    while colour.shape[1] >= 2 * width and colour.shape[0] >= 2 * height:
        colour = halved(colour)
    return cv2.resize(colour, (width, height), interpolation=cv2.INTER_LINEAR)
