"""Decode an opened source into timed frames, past damage."""

import errno
import time
from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import av
from av import Packet, VideoFrame

from streamer.states import READABLE

from .clock import Clock, seconds_of
from .container import Opened, declared_length_s
from .skipping import BFrames, Wanted, looks_damaged

# Transport streams are spliced, so there a long jump is another clock; FFmpeg draws the line at 10 s too.
_LONGEST_GAP_S = {"mpegts": 10.0, "mpeg": 10.0}
_SEEKABLE = ("mov", "matroska")  # their timestamps have no jumps that seeking would miss


class Decoded(NamedTuple):
    """What a source gives the pipeline."""

    time_s: float
    pixels: VideoFrame | None  # None where the state says why not
    state: str = READABLE
    pixel_aspect: float = 1.0
    received: float | None = None  # when a live frame came, by `time.perf_counter`


def problems_of(damaged: int, missing_end: str | None) -> list[str]:
    """Why the frames that were read are not the whole recording."""
    return [*([f"damaged packets skipped: {damaged}"] if damaged else []), *filter(None, [missing_end])]


class Decoder:
    """Frames that aren't `wanted` are timed and counted, and are decoded only where others need them."""

    def __init__(
        self,
        opened: Opened,
        live: bool = False,
        on_packet: Callable[[Packet], None] | None = None,
        wanted: Wanted | None = None,
    ) -> None:
        self._opened, self._live, self._on_packet = opened, live, on_packet
        self._container, self.stream = opened.container, opened.stream
        codec = self.stream.codec_context
        self._codec, self._wanted = codec.name, wanted
        self._each_alone = bool(wanted) and codec.codec.intra_only
        self._b_frames = BFrames(self._codec, self._container.format.name, wanted) if wanted else None
        codec.thread_type = "SLICE" if live or self._each_alone else "AUTO"  # frame threads hold frames back
        if self._each_alone and codec.height < 720:  # sharing so small a frame out costs 40% more
            codec.thread_count = 1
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
        self.seek_to_s = 0.0  # the frames before it may be left out, uncounted
        self._time_s, self._interval_s = 0.0, 0.04  # of the latest frame
        self._first_packet_s, self._last_packet_s = float("inf"), -float("inf")

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        for packet in self._packets():
            if packet is not None and self.skip_to_keyframe and not packet.is_keyframe:
                self.skipped += 1
                frames = []
            elif packet is not None and self._passes_over(packet):
                continue
            else:
                self.skip_to_keyframe = False
                frames = self._decode(packet)
            if packet is not None and self._on_packet:
                self._on_packet(packet)
            for frame in frames:
                yield self._timed(frame), frame
            if frames and self.seek_to_s > self._time_s + 10:
                self._seek(frames[-1])

    def _passes_over(self, packet: Packet) -> bool:
        """A packet of a codec whose frames each stand alone, if its frame isn't wanted."""
        if not (self._each_alone and self._wanted and self.decoded):
            return False
        stamp = seconds_of(packet.pts, packet)
        interval_s = self._interval_of(packet)
        if self._wanted(self._time_s, copy(self._clock).time(stamp, interval_s)) or looks_damaged(packet, self._codec):
            return False
        self._count(stamp, interval_s)
        return True

    def _timed(self, frame: VideoFrame) -> float:
        stamp = None if self._unstamped else frame.time
        for dropped in self._b_frames.dropped_before(stamp) if self._b_frames else ():
            self._count(dropped, self._interval_s)
        self._count(stamp, self._interval_of(frame))
        self.damaged += frame.is_corrupt
        if self._b_frames:
            self._b_frames.note(stamp, self._time_s, frame.interlaced_frame)
        return self._time_s

    def _count(self, stamp: float | None, interval_s: float) -> None:
        self._time_s, self._interval_s = self._clock.time(stamp, interval_s), interval_s
        self.decoded, self.end_s = self.decoded + 1, self._time_s + interval_s

    def _seek(self, latest: VideoFrame) -> None:
        """To the last key frame before `seek_to_s`, if that lies ahead."""
        ahead_s, self.seek_to_s = self.seek_to_s - self._time_s, 0.0
        if (
            self._container.format.name.split(",")[0] not in _SEEKABLE
            or latest.pts is None
            or not self.stream.time_base
        ):
            return
        target, entries = latest.pts + int(ahead_s / self.stream.time_base), self.stream.index_entries
        if (key := entries.search_timestamp(target)) >= 0 and (
            entries[key].timestamp - latest.pts
        ) * self.stream.time_base > 5:
            self._container.seek(target, stream=self.stream)
            self._clock.sought = True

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
        if self._b_frames and packet is not None:
            self.stream.codec_context.skip_frame = "NONREF" if self._b_frames.may_drop(packet) else "DEFAULT"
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
                    if self._opened.silence_s and self.stream.codec_context.name != "wrapped_avframe":
                        packet = _copied(packet)
                    failures = 0
                    self._note_time(packet)
                    if packet.stream_index == self.stream.index:
                        self.received = time.perf_counter()
                        self.waited_s = self.received - asked
                        yield packet
                        asked = time.perf_counter()
                break
            except IndexError:  # PyAV, at the end of a transport stream that gained a stream on the way
                break
            except av.FFmpegError as error:  # any error ends PyAV's generator, so a new one carries on
                failures += 1
                if error.errno == errno.EAGAIN and time.perf_counter() - asked < (self._opened.silence_s or 5):
                    time.sleep(0.001)
                elif isinstance(error, av.InvalidDataError) and failures < 50:
                    self.damaged += failures == 1
                else:
                    silent = isinstance(error, av.ExitError) or error.errno == errno.EAGAIN
                    self.read_error = "no data in time" if silent else error.strerror
                    break
        yield None

    def _note_time(self, packet: Packet) -> None:
        """The span of all streams, since a header's length may be the sound's."""
        if (stamp := seconds_of(packet.dts if packet.pts is None else packet.pts, packet)) is not None:
            self._first_packet_s = min(self._first_packet_s, stamp)
            length = seconds_of(packet.duration, packet) or 1 / float(self.stream.guessed_rate or 25)
            self._last_packet_s = max(self._last_packet_s, stamp + length)

    def _interval_of(self, frame: VideoFrame | Packet) -> float:
        if self._opened.interval_s:
            return self._opened.interval_s
        stated = seconds_of(frame.duration, frame) or 0.0
        if frame.pts is not None and _is_usual(stated):
            return stated
        rates = (self.stream.codec_context.framerate, self.stream.guessed_rate)
        return next(filter(_is_usual, [*(1 / float(rate) for rate in rates if rate), stated]), 0.04)


def _is_usual(interval_s: float) -> bool:
    return 0.002 <= interval_s <= 10


def _copied(packet: Packet) -> Packet:
    """A device's packet points into the driver's buffer, which is unmapped when the device is closed.

    A wrapped frame owns its pixels, and FFmpeg refuses a copy of one.
    """
    own = Packet(packet.size)
    own.update(bytes(packet))
    own.stream, own.pts, own.dts, own.duration = packet.stream, packet.pts, packet.dts, packet.duration
    own.time_base, own.is_keyframe, own.is_corrupt = packet.time_base, packet.is_keyframe, packet.is_corrupt
    return own
