"""The path of frames that stay on the card, on CPU tensors, against FFmpeg's scaler."""

from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
import torch
from exporting.card_doubles import CardFrame
from media import procedure

from streamer import Settings, sample
from streamer.model.backends.cuda import CudaBackend
from streamer.model.loaded import Model
from streamer.model.preparation import Preparation
from streamer.picture import card, card_pixels, colour, shrink
from streamer.pipeline import grade_video
from streamer.pixels import WHOLE, Box
from streamer.sources import nvdec
from streamer.sources.decoder import Decoded

BOX = Box(0.357, 0.035, 0.977, 0.966)


@pytest.fixture(autouse=True)
def _no_trust_yet():
    card.trust_in.cache_clear()


def frame_of(pixels, size=(720, 480), pixel_format="nv12", **tags):
    frame = av.VideoFrame.from_ndarray(cv2.resize(pixels, size), format="rgb24").reformat(format=pixel_format)
    for name, value in {"colorspace": 2, "color_range": 0, **tags}.items():
        setattr(frame, name, value)
    return frame


def error_of(frame, box, width, height):
    ours = card_pixels.shrunk([CardFrame(frame)], box, width, height)[0].numpy()
    return np.abs(ours.astype(int) - shrink.shrunk_by_ffmpeg(frame, box, width, height)).mean((0, 1)).max()


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"size": (1920, 1080)},
        {"size": (1920, 1080), "colorspace": 6},
        {"size": (1280, 720), "colorspace": 1, "color_range": 2},
        {"size": (1920, 1080), "pixel_format": "p010le", "colorspace": 1},
        {"size": (320, 240), "colorspace": 9},
        {"size": (722, 578), "colorspace": 7},
    ],
    ids=str,
)
def test_torch_gives_ffmpegs_picture(form):
    frame = frame_of(procedure()[50], **form)
    for box, width, height in ((BOX, 256, 256), (BOX, 400, 320), (WHOLE, 192, 192)):
        assert error_of(frame, box, width, height) < card.MAX_ERROR / 2


def test_of_interlaced_video_it_takes_the_top_field(tmp_path):
    from media import write_video

    pixels = procedure()[50].copy()
    pixels[1::2] //= 2
    path = write_video(tmp_path / "fields.ts", [pixels] * 2, options={"flags": "+ildct+ilme"})
    with av.open(path) as container:
        frame = next(container.decode(video=0)).reformat(format="nv12")
    assert frame.interlaced_frame and error_of(frame, BOX, 256, 256) < card.MAX_ERROR / 2


@pytest.mark.parametrize("preparation", [Preparation(), Preparation(192, Box(0.2, 0.1, 0.9, 1), balance=True)], ids=str)
def test_torch_prepares_a_square_as_opencv_does(preparation):
    squares = [sample.picture(grade, 0, 256) for grade in (0, 3)]
    assert card_pixels.prepares(preparation, 256) and not card_pixels.prepares(replace(preparation, clahe=True), 256)
    ours = card_pixels.prepared([torch.tensor(each) for each in squares], preparation).numpy()
    assert np.abs(ours.astype(int) - [preparation(each) for each in squares]).max() <= 2


def test_checking_goes_on_until_pictures_with_detail_have_agreed():
    frames = [CardFrame(frame_of(procedure()[index])) for index in [0] * 5 + [50] * 5]
    assert all(card.cut([frame], BOX, 64, 64).on_card is not None for frame in frames)
    assert [frame.downloads for frame in frames] == [1] * 8 + [0] * 2


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("matrix", "differs from FFmpeg's"),
        ("memory", "out of memory"),
        ("4:4:4", "can't take frames in yuv444p"),
        ("HDR", "HDR"),
    ],
)
def test_what_the_card_cant_do_the_host_does_and_says_why(fault, reason, monkeypatch, caplog):
    def exhausted(*_):
        raise torch.OutOfMemoryError("out of memory")

    if fault == "matrix":
        monkeypatch.setattr(card_pixels, "to_rgb", lambda frame: 0.9 * colour.to_rgb(frame))
    if fault == "memory":
        monkeypatch.setattr(card_pixels, "shrunk", exhausted)
    forms = {"4:4:4": {"pixel_format": "yuv444p"}, "HDR": {"color_trc": 16, "color_primaries": 9, "colorspace": 9}}
    frame = frame_of(procedure()[50], **forms.get(fault, {}))
    for _ in range(2):
        cut = card.cut([CardFrame(frame)], BOX, 64, 64)
        assert cut.on_card is None and np.array_equal(cut.pictures[0], shrink.shrunk(frame, BOX, 64, 64))
    assert caplog.text.count(reason) == 1


class OnTheCard:
    """The default model on the CPU, behind the GPU backends' face."""

    name, precision, device, batch = "double", "fp32", "a card", CudaBackend.batch

    def __init__(self, run):
        self._run, self.given = run, set()

    def __call__(self, frames):
        self.given.add(type(frames))
        return self._run(np.asarray(frames))


@pytest.mark.parametrize(("live", "rotation"), [(False, 0), (True, 0), (False, 90)])
def test_frames_go_from_decoder_to_model_without_a_download(live, rotation, monkeypatch):
    monkeypatch.setattr("streamer.picture.views.quarter_turns", lambda frame: rotation // 90)
    monkeypatch.setattr("streamer.picture.card_batches.quarter_turns", lambda frame: rotation // 90)
    frames = [frame_of(pixels) for pixels in procedure()[5:65:3]]
    frames[-4:] = [frame_of(pixels, (640, 360)) for pixels in procedure()[66:70]]  # the size changes within a batch
    on_host, on_card = Model(backend="onnx-fp32", threads=1), [CardFrame(frame) for frame in frames]
    model = Model(backend=(backend := OnTheCard(on_host.backend)), threads=1)

    def graded(model, frames):
        decoded = [Decoded(0.3 * index, frame) for index, frame in enumerate(frames)]
        return list(grade_video(model, "test", decoded, Settings(), live))

    found, expected = graded(model, on_card), graded(on_host, frames)
    assert [each.state for each in found] == [each.state for each in expected]
    pairs = [(ours, theirs) for ours, theirs in zip(found, expected, strict=True) if theirs.prediction]
    assert pairs and backend.given == {torch.Tensor} and not any(frame.downloads for frame in on_card[8:14])
    assert np.mean([np.abs(a.prediction.probabilities - b.prediction.probabilities).max() for a, b in pairs]) < 0.05
    assert all(np.abs(a.square.astype(int) - b.square).mean() < card.MAX_ERROR for a, b in pairs)
    assert found[10].view.to_scale(400).shape == expected[10].view.to_scale(400).shape


@pytest.mark.parametrize("opens", [True, False])
def test_the_decoder_shares_torchs_context_or_copies_to_the_host(opens, cuda, monkeypatch, caplog):
    def create(*_, hwaccel):
        if not opens:
            raise RuntimeError("no decoder")

    monkeypatch.setattr(nvdec, "has_gpu", lambda: True)
    monkeypatch.setattr(nvdec, "_torch_can_share", nvdec._torch_can_share.__wrapped__)
    monkeypatch.setattr(av, "CodecContext", type("CodecContext", (), {"create": create}))
    accelerator = nvdec.accelerator()
    assert accelerator.is_hw_owned == opens == ("copied to the host" not in caplog.text)
    assert accelerator.options == ({"primary_ctx": "0", "current_ctx": "1"} if opens else {})
