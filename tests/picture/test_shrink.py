"""A picture arrives at the model's size with its colours, its place and its detail, whichever way it takes."""

import cv2
import numpy as np
import pytest
from av import VideoFrame
from av.filter import Graph

from streamer import sample
from streamer.picture.planes import has_plain_planes
from streamer.picture.shrink import shrunk_by_ffmpeg
from streamer.picture.views import PictureFollower
from streamer.pixels import resize
from streamer.sources.decoder import Decoded

DRAWING = sample.picture(3, 1.0)


def frame_of(width, height, pixel_format="yuv420p", matrix="ITU709", levels="MPEG"):
    pixels = cv2.resize(DRAWING, (width, height))
    frame = VideoFrame.from_ndarray(pixels, format="rgb24")
    return pixels, frame.reformat(format=pixel_format, dst_colorspace=matrix, dst_color_range=levels)


def assert_shrinks_to(frame, pixels, crop):
    x, y, width, height = (value & ~1 for value in crop)  # whole colour samples
    expected = cv2.resize(pixels[y : y + height, x : x + width], (256, 256), interpolation=cv2.INTER_AREA)
    view = PictureFollower("test", crop)(Decoded(0, frame))
    square = view.square(256).astype(int)
    assert np.abs(square - expected).mean() < 1.5
    # Making the frame moves its mean colour by up to a level already, so FFmpeg's scaler is the measure of that.
    assert np.abs((square - shrunk_by_ffmpeg(frame, view.box, 256, 256)).mean((0, 1))).max() < 0.75


@pytest.mark.parametrize(
    ("pixel_format", "matrix", "levels"),
    [
        ("yuv420p", "ITU709", "MPEG"),
        ("yuv420p", "ITU601", "MPEG"),
        ("yuv420p", "ITU709", "JPEG"),
        ("yuvj420p", "ITU601", "JPEG"),
        ("yuvj422p", "ITU601", "JPEG"),
        ("yuv444p", "ITU709", "MPEG"),
        ("nv12", "ITU709", "MPEG"),
        ("nv12", "ITU601", "JPEG"),
    ],
)
def test_a_picture_shrunk_by_planes_keeps_its_colours_and_its_place(pixel_format, matrix, levels):
    rng = np.random.default_rng(0)
    for width, height in ((1920, 1080), (1351, 1079), (1280, 720)):
        pixels, frame = frame_of(width, height, pixel_format, matrix, levels)
        for x, y in ((0, 0), *rng.integers(1, 200, (3, 2)).tolist()):
            crop = (x, y, width - x - x % 3, height - y - y % 3)
            assert has_plain_planes(frame)
            assert_shrinks_to(frame, pixels, crop)


def test_an_untagged_hd_frame_is_bt709():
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


@pytest.mark.parametrize("pixel_format", ["yuv420p10le", "yuv411p", "p010le"])
def test_other_layouts_go_through_ffmpeg(pixel_format):
    pixels, frame = frame_of(1920, 1080, pixel_format)
    assert not has_plain_planes(frame)
    assert_shrinks_to(frame, pixels, (600, 0, 1320, 1080))


@pytest.mark.parametrize(
    "size", [(400, 300), (720, 576), (1023, 1000), (1280, 720), (1920, 1080), (3840, 2160), (2000, 300)]
)
def test_resizing_is_as_sharp_as_area_averaging_and_smooths_noise_as_well(size):
    def detail(picture):
        return np.abs(cv2.Laplacian(picture[..., 1], cv2.CV_32F)).mean()

    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    for picture, within in ((cv2.resize(DRAWING, size, interpolation=cv2.INTER_CUBIC), 0.1), (noise, 0.25)):
        expected = cv2.resize(picture, (256, 256), interpolation=cv2.INTER_AREA)
        assert detail(resize(picture, 256, 256)) == pytest.approx(detail(expected), rel=within)
