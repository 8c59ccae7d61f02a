"""The tests' recordings, all drawn here."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
import pydicom
from pydicom.encaps import encapsulate

from streamer import sample

SCRIPT = ((1, "black"), (2, 0), (1, "red"), (4, 3))  # 8 s, of which 6 are readable
FPS = 10
ON_SCREEN = (240 / 640, 20 / 360, 620 / 640, 340 / 360)  # the box of `on_screen`'s picture


@cache
def procedure(fps=FPS):
    return list(sample.frames(SCRIPT, fps))


def on_screen(picture):
    frame = np.zeros((360, 640, 3), np.uint8)
    frame[20:340, 240:620] = cv2.resize(picture, (380, 320))
    return cv2.putText(frame, "ID 123456 NAME", (10, 60), 0, 0.7, (255, 255, 255), 2)


def write_video(
    path,
    frames,
    fps=FPS,
    codec="libx264",
    pix_fmt="yuv420p",
    times=None,
    setup=None,
    options=None,
    reformat=None,
    **opening,
):
    """`setup(container, stream)` runs before the header is written."""
    with av.open(f"file:{path}", "w", **opening) as container:
        defaults = {
            "libx264": {"preset": "veryfast", "crf": "18", "g": str(fps)},
            "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:crf=18"},
        }
        stream = container.add_stream(codec, fps, defaults.get(codec, {"b": "6M"}) | (options or {}))
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames[0].shape[:2], pix_fmt
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if setup:
            setup(container, stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels.copy(), format="rgb24").reformat(
                format=pix_fmt, **(reformat or {})
            )
            frame.pts, frame.time_base = (
                (index, Fraction(1, fps)) if times is None else (round(1000 * times[index]), Fraction(1, 1000))
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_dicom(path, payload, fragments=1, syntax=pydicom.uid.MPEG4HP41, **fields):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = pydicom.uid.VideoEndoscopicImageStorage, "1.2.3"
    dataset.PatientName = "Secret^Name"
    dataset.update(fields)
    dataset.add_new("PixelData", "OB", encapsulate([payload], fragments, has_bot=False))
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path
