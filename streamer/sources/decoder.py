"""Decode an opened source into timed frames, past damage."""

import errno
import time
from collections.abc import Callable, Iterator

import av
from av import Packet, VideoFrame

from .clock import Clock
from .container import Opened, declared_length_s

# Transport streams are spliced, so there a long jump is another clock; FFmpeg draws the line at 10 s too.
_LONGEST_GAP_S = {"mpegts": 10.0, "mpeg": 10.0}


class Decoder:
    def __init__(self, opened: Opened, live: bool = False, on_packet: Callable[[Packet], None] | None = None) -> None:
        self._opened, self._live, self._on_packet = opened, live, on_packet
        self._container, self.stream = opened.container, opened.stream
        self.stream.thread_type = "SLICE" if live else "AUTO"  # frame threads hold frames back
        self._clock = Clock(_LONGEST_GAP_S.get(self._container.format.name, 3600.0))
        self._declared_s = declared_length_s(self._container, self.stream)
        self.length_s = self._declared_s or (self._container.duration or 0) / av.time_base or None  # for progress
        self.pixel_aspect = float(self.stream.sample_aspect_ratio or 1)
        self.decoded = self.damaged = self.skipped = 0
        self.end_s = 0.0  # when the last frame stops being shown
        self.read_error: str | None = None
        self.received = 0.0  # perf_counter when the latest packet arrived
        self.waited_s = 0.0  # how long reading it took
        self.skip_to_keyframe = False
        self._first_packet_s, self._last_packet_s = float("inf"), -float("inf")

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        for packet in self._packets():
            if packet is not None and self.skip_to_keyframe and not packet.is_keyframe:
                self.skipped += 1
                frames = []
            else:
                self.skip_to_keyframe = False
                frames = self._decode(packet)
            if packet is not None and self._on_packet:
                self._on_packet(packet)
            for frame in frames:
                interval_s = self._interval_s(frame)
                time_s = self._clock.time(None if self._unstamped else frame.time, interval_s)
                self.decoded, self.end_s = self.decoded + 1, time_s + interval_s
                self.damaged += frame.is_corrupt
                yield time_s, frame

    def problems(self) -> list[str]:
        """Why the frames, once all are read, are not the whole recording."""
        found = [f"damaged packets skipped: {self.damaged}"] if self.damaged else []
        return [*found, why] if (why := self.missing_end()) else found

    def missing_end(self) -> str | None:
        """Why the frames, once all are read, stop before the recording does."""
        read_s = self._last_packet_s - self._first_packet_s
        if self.read_error:
            return f"reading failed at {self.end_s:.1f} s ({self.read_error})"
        if self._opened.cut_short or (self._declared_s and 0 <= read_s < self._declared_s - 0.5):
            return f"the file is cut short at {self.end_s:.1f} s"
        return None

    @property
    def _unstamped(self) -> bool:
        """A bare stream's timestamps are FFmpeg's invention."""
        return self._opened.interval_s is not None and self._container.format.name in ("h264", "hevc", "mpegvideo")

    def _decode(self, packet: Packet | None) -> list[VideoFrame]:
        try:
            frames = self.stream.codec_context.decode(packet)
        except av.FFmpegError:
            self.damaged += bool(self.decoded or not self._live)  # a live stream is joined between key frames
            return []
        for frame in frames:
            if self.stream.time_base:
                frame.time_base = self.stream.time_base  # the last frames come without one
        return frames

    def _packets(self) -> Iterator[Packet | None]:
        """The video's packets, then None to drain the decoder."""
        failures, asked = 0, time.perf_counter()
        while True:
            try:
                for packet in self._container.demux():
                    if not packet.size:
                        continue
                    failures = 0
                    self._note_time(packet)
                    if packet.stream.index == self.stream.index:
                        self.received = time.perf_counter()
                        self.waited_s = self.received - asked
                        yield packet
                        asked = time.perf_counter()
                break
            except IndexError:  # PyAV, at the end of a transport stream that gained a stream on the way
                break
            except av.FFmpegError as error:  # any error ends PyAV's generator, so a new one carries on
                failures += 1
                if error.errno == errno.EAGAIN and failures < 1000:
                    time.sleep(0.005)
                elif isinstance(error, av.InvalidDataError) and failures < 50:
                    self.damaged += failures == 1
                else:
                    self.read_error = "no data in time" if isinstance(error, av.ExitError) else error.strerror
                    break
        yield None

    def _note_time(self, packet: Packet) -> None:
        """The span of all streams, since a header's length may be the sound's."""
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
            self._first_packet_s = min(self._first_packet_s, float(stamp * packet.time_base))
            length = float((packet.duration or 0) * packet.time_base) or 1 / float(self.stream.guessed_rate or 25)
            self._last_packet_s = max(self._last_packet_s, float(stamp * packet.time_base) + length)

    def _interval_s(self, frame: VideoFrame) -> float:
        if self._opened.interval_s:
            return self._opened.interval_s
        stated = float(frame.duration * frame.time_base) if frame.duration and frame.time_base else 0.0
        rates = (self.stream.codec_context.framerate, self.stream.guessed_rate)
        by_rate = [1 / float(rate) for rate in rates if rate]
        candidates = [*by_rate, stated] if frame.pts is None else [stated, *by_rate]
        return next((interval for interval in candidates if 0.002 <= interval <= 10), 0.04)
