"""Sends a severe drawing to a URL in real time, and keeps trying. Run as a process of its own."""

import itertools
import sys
import time
from contextlib import suppress
from pathlib import Path

import av
from helpers import running

from streamer import sample


def publisher(url, width=480):
    return running("publisher", url, width, cwd=Path(__file__).parent)


def send(url, width, frames):
    rtsp = url.startswith("rtsp")
    with av.open(
        url, "w", "rtsp" if rtsp else "mpegts", options={"rtsp_transport": "tcp"} if rtsp else {}
    ) as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
        stream.codec_context.width, stream.codec_context.height = width, width * 2 // 3
        began = time.monotonic()
        for index, pixels in enumerate(itertools.cycle(frames)):
            time.sleep(max(0, began + index / 10 - time.monotonic()))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))


if __name__ == "__main__":
    frames = list(sample.frames(((2, 3),), 10))
    while True:
        with suppress(av.FFmpegError, OSError):
            send(sys.argv[1], int(sys.argv[2]), frames)
        time.sleep(0.2)
