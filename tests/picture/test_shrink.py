"""An HD picture takes a short cut to the model's size, and must arrive as it would the long way."""

import cv2
import numpy as np
import pytest
from av import VideoFrame
from av.filter import Graph

from streamer import sample
from streamer.picture.finding import box_of
from streamer.picture.halve import halved
from streamer.picture.views import PictureFollower
from streamer.pixels import Box
from streamer.sources.decoder import Decoded

DRAWING = sample.picture(3, 1.0)


def frame_of(width, height, pixel_format="yuv420p", matrix="ITU709", levels="MPEG"):
    pixels = cv2.resize(DRAWING, (width, height))
    frame = VideoFrame.from_ndarray(pixels, format="rgb24")
    return pixels, frame.reformat(format=pixel_format, dst_colorspace=matrix, dst_color_range=levels)


def assert_shrinks_to(frame, pixels, crop):
    x, y, width, height = crop
    expected = cv2.resize(pixels[y : y + height, x : x + width], (256, 256), interpolation=cv2.INTER_AREA)
    error = PictureFollower("test", crop)(Decoded(0, frame)).square(256).astype(int) - expected
    assert np.abs(error.mean((0, 1))).max() < 1 and np.abs(error).mean() < 2


@pytest.mark.parametrize(
    ("pixel_format", "matrix", "levels"),
    [
        ("yuv420p", "ITU709", "MPEG"),
        ("yuv420p", "ITU601", "MPEG"),
        ("yuv420p", "ITU709", "JPEG"),
        ("yuvj420p", "ITU601", "JPEG"),
        ("nv12", "ITU709", "MPEG"),
        ("nv12", "ITU601", "JPEG"),
    ],
)
def test_a_halved_picture_keeps_its_colours_and_its_place(pixel_format, matrix, levels):
    rng = np.random.default_rng(0)
    for width, height in ((1920, 1080), (1351, 1079)):
        pixels, frame = frame_of(width, height, pixel_format, matrix, levels)
        for x, y in ((0, 0), *rng.integers(1, 200, (3, 2)).tolist()):
            crop = (x, y, width - x - x % 3, height - y - y % 3)
            assert halved(frame, box_of("test", crop, width, height), 256, 256) is not None
            assert_shrinks_to(frame, pixels, crop)


def test_an_untagged_hd_frame_is_bt709_though_its_half_is_not_hd():
    pixels, frame = frame_of(1920, 1080)
    frame.colorspace = 2
    assert_shrinks_to(frame, pixels, (600, 0, 1320, 1080))


def test_a_frame_stored_from_the_bottom_up_is_read_as_it_is_shown():
    pixels, frame = frame_of(1920, 1080)
    graph = Graph()
    source = "video_size=1920x1080:pix_fmt=yuv420p:time_base=1/25:colorspace=bt709:range=tv"
    graph.link_nodes(graph.add("buffer", source), graph.add("vflip"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    flipped = graph.vpull()
    assert flipped.planes[0].line_size < 0
    assert_shrinks_to(flipped, pixels[::-1], (600, 100, 1320, 900))


@pytest.mark.parametrize("pixel_format", ["yuv420p10le", "yuv422p", "p010le"])
def test_other_layouts_and_small_pictures_go_the_long_way(pixel_format):
    pixels, frame = frame_of(1920, 1080, pixel_format)
    assert halved(frame, Box(), 256, 256) is None and halved(frame_of(1280, 720)[1], Box(), 256, 256) is None
    assert_shrinks_to(frame, pixels, (600, 0, 1320, 1080))
