"""Keep a live feed as Matroska, which is playable up to the moment of a crash."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import av
from av import Packet, VideoFrame
from av.video.stream import VideoStream

from streamer.sources.encoder import MILLISECONDS

_COPIED = ("h264", "hevc", "mjpeg", "mpeg2video")
_AT_ONCE = {"cluster_time_limit": "500", "flush_packets": "1"}

log = logging.getLogger("streamer")


class Recorder:
    """Copies compressed packets, and encodes anything else. A failure ends the recording, not the grading."""

    def __init__(self, folder: Path, source: VideoStream) -> None:
        self._folder, self._source = folder, source
        self._copies = source.codec_context.name in _COPIED
        self._file: Any = None
        self._stream: Any = None
        self._first = self._latest = 0
        self._failed = False

    def packet(self, packet: Packet) -> None:
        """Called after the packet is decoded: writing it changes its timestamps."""
        if not self._copies or self._failed:
            return
        if (stamp := packet.dts if packet.dts is not None else packet.pts) is None:
            if self._source.container.format.name in _COPIED:  # a bare stream has no timestamps to copy
                self._copies = False
                return
            stamp = self._latest + 1 if self._file else 0  # RTSP's first packet
        with self._guarded():
            if self._file and stamp < self._latest - 1 / float(packet.time_base or 1):  # the source's clock began again
                self.close()
            if not self._file:
                if not packet.is_keyframe:
                    return
                self._stream = self._create().add_stream_from_template(self._source)
                self._first, self._latest = stamp, stamp - 1
            self._latest = max(stamp, self._latest + 1)
            packet.pts = max(self._latest, stamp if packet.pts is None else packet.pts) - self._first
            packet.dts, packet.stream = self._latest - self._first, self._stream
            self._file.mux(packet)

    def frame(self, frame: VideoFrame, time_s: float) -> None:
        if self._copies or self._failed:
            return
        with self._guarded():
            if not self._file:
                options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "18", "g": "60"}
                self._stream = self._create().add_stream("libx264", 30, options)
                codec = self._stream.codec_context
                codec.width, codec.height, codec.time_base = frame.width & ~1, frame.height & ~1, MILLISECONDS
            # A frame of its own: the analysis holds the original, and encoding changes a frame's fields.
            codec = self._stream.codec_context
            own = frame.reformat(codec.width, codec.height, "yuv420p", dst_color_range="MPEG")
            if own is frame:
                own = VideoFrame.from_ndarray(frame.to_ndarray(), format="yuv420p")
            own.pts, own.time_base = round(time_s * 1000), MILLISECONDS
            self._stream.codec_context.colorspace = frame.colorspace or 2  # 0 means RGB, which it no longer is
            self._file.mux(self._stream.encode(own))

    def close(self) -> None:
        if self._file:
            with suppress(av.FFmpegError):
                self._file.close()
        self._file = None

    def _create(self) -> Any:
        self._folder.mkdir(parents=True, exist_ok=True)
        path = next(path for n in count(1) if not (path := self._folder / f"feed-{n:03}.mkv").exists())
        self._file = av.open(f"file:{path}", "w", "matroska", options=_AT_ONCE)
        return self._file

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            self._failed = True
            log.error("%s: the feed is no longer recorded (%s)", self._folder, error.strerror)
