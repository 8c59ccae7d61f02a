"""Read one live source in a thread of its own, for as long as it takes, without ever falling behind it."""

import logging
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sized
from contextlib import closing, nullcontext
from pathlib import Path

from av import VideoFrame

from streamer.errors import GraderError
from streamer.settings import Settings
from streamer.sources.arrays import video_frame
from streamer.sources.clock import TICK_S, Sampler
from streamer.sources.container import LoginRefused, open_source
from streamer.sources.decoder import Decoded, Decoder, problems_of
from streamer.sources.source import Source
from streamer.states import READABLE

from .recorder import Recorder

QUEUE = 16  # frames
MAX_AGE_S = 0.5  # a frame that has waited longer is dropped
MAX_BEHIND_S = 1.0  # a decoder that is further behind skips to the next key frame
FIRST_CONNECTION_S = 10.0
RETRY_S = (0.25, 4.0)  # the first wait and the longest

log = logging.getLogger("streamer")


class Feed:
    """`patient` keeps trying a source that has never answered, as a named room must."""

    def __init__(self, source: Source, settings: Settings, folder: Path, patient: bool) -> None:
        self.source, self._settings, self._folder = source, settings, folder
        self._patient = patient
        if source.kind == "frames" and isinstance(source.frames, Sized) and not settings.input_rate:
            raise GraderError(
                "arrays that are all there already have no times: give their rate, as in Settings(input_rate=25)"
            )
        self.counts: Counter[str] = Counter(decoded=0, dropped=0, damaged=0, reconnections=0)
        self.connected = self.ended = False
        self._waits = False  # the source waits for the model, so none of its frames is late
        self._error: BaseException | None = None
        self.problems: list[str] = []
        self._pixel_aspect = 1.0
        self.end_s = 0.0  # where the latest frame ends
        self._last = (-math.inf, 0.0)  # the latest time given out, and perf_counter then
        self._sampler = Sampler(settings.fps)
        self._queue: deque[Decoded] = deque()
        self._changed, self._stopping = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="feed", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        with self._changed:
            self._changed.notify_all()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def drop(self, count: int = 1) -> None:
        with self._changed:
            self.counts["dropped"] += count

    def __iter__(self) -> Iterator[Decoded]:
        """The oldest frame that is still worth grading, again and again. The reading thread's error is raised here."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self.ended or self._stopping.is_set())
                if self._stopping.is_set() or not self._queue:
                    break
                oldest = self._queue.popleft()
                self._changed.notify_all()
                if (
                    self._queue
                    and not self._waits
                    and oldest.received
                    and time.perf_counter() - oldest.received > MAX_AGE_S
                ):
                    self.drop()
                    continue
            yield oldest
        if self._error:
            raise self._error

    def _put(self, arrival: Decoded) -> None:
        with self._changed:
            if len(self._queue) >= QUEUE:
                oldest = next((at for at, queued in enumerate(self._queue) if queued.received), 0)
                del self._queue[oldest]  # a gap's marker stays
                self.drop()
            self._queue.append(arrival)
            self._changed.notify_all()

    def _run(self) -> None:
        try:
            if self.source.kind == "frames":
                self._read_arrays()
            else:
                self._read_with_retries()
        except BaseException as error:
            self._error = error
        finally:
            with self._changed:
                self.connected, self.ended = False, True
                self._changed.notify_all()

    def _read_with_retries(self) -> None:
        began, wait_s, told = time.perf_counter(), RETRY_S[0], ""
        while not self._stopping.is_set():
            before = self.counts["decoded"]
            try:
                fault = f"{self.source.name}: {self._read() or 'the stream ended'}"
            except GraderError as error:
                fault = str(error)
                if not self.source.reconnects or (isinstance(error, LoginRefused) and not (before or self._patient)):
                    raise
            if not self.counts["decoded"] and not (self.source.reconnects and self._patient):
                if self.source.kind != "network" or time.perf_counter() - began > FIRST_CONNECTION_S:
                    raise GraderError(fault.replace("the stream ended", "none of its frames can be decoded"))
            elif not self.source.reconnects or self._stopping.is_set():
                return
            if self.counts["decoded"] > before:
                wait_s = RETRY_S[0]
                self._mark_gap(self.end_s)
            if self.connected or fault != told:
                log.warning("%s; trying again", fault)
            self.connected, told = False, fault
            self._stopping.wait(wait_s)
            wait_s = min(2 * wait_s, RETRY_S[1])
            if self.counts["decoded"]:
                self._mark_gap(self._now_s())

    def _now_s(self) -> float:
        """The feed's time carries on by the wall clock while the source is away."""
        return max(self._last[0] + time.perf_counter() - self._last[1], self.end_s) + 2 * TICK_S

    def _mark_gap(self, time_s: float) -> None:
        self.end_s = time_s
        self._put(Decoded(time_s, None, "gap"))

    def _read(self) -> str | None:
        """One connection; returns why it failed, if it did."""
        with (
            open_source(self.source, self._settings) as opened,
            closing(Recorder(self._folder, opened.stream)) if self._settings.record else nullcontext() as recorder,
        ):
            decoder = Decoder(opened, live=True, on_packet=recorder.packet if recorder else None)
            self._pixel_aspect = decoder.pixel_aspect
            offset_s = started = on_time = 0.0
            damaged = skipped = 0
            for time_s, frame in decoder:
                now, received = time.perf_counter(), decoder.received
                if self._stopping.is_set():
                    return None
                if decoder.decoded == 1:
                    if self.counts["decoded"]:
                        offset_s = self._now_s()
                        self.counts["reconnections"] += 1
                        log.warning("%s: connected again", self.source.name)
                    self.connected, started, on_time = True, now, now
                if self.source.kind == "replay" or self.source.device_format == "lavfi":  # these never make us wait
                    self._stopping.wait(started + time_s - now)
                    received = started + time_s - (now - received)
                elif decoder.waited_s > 0.004:  # nothing was waiting to be read, whatever the source's clock says
                    on_time = now - time_s
                if now - time_s - on_time > MAX_BEHIND_S:
                    decoder.skip_to_keyframe = True
                if self.source.kind == "pipe" and time_s > now - started:
                    received = self._wait_for_room()  # a file poured in is early, not late: nothing need be dropped
                self.counts["damaged"] += decoder.damaged - damaged
                self.drop(decoder.skipped - skipped)
                damaged, skipped = decoder.damaged, decoder.skipped
                self._offer(offset_s + time_s, offset_s + decoder.end_s, frame, received)
                if recorder:
                    recorder.frame(frame, time_s)
            if not self.source.reconnects:
                self.problems = problems_of(decoder.damaged, decoder.missing_end())
            return decoder.read_error

    def _wait_for_room(self) -> float:
        with self._changed:
            while len(self._queue) >= 2 and not self._stopping.is_set():
                self._changed.wait(0.1)
        return time.perf_counter()

    def _read_arrays(self) -> None:
        started, rate = None, self._settings.input_rate
        self._waits = bool(rate)
        for index, pixels in enumerate(self.source.frames):
            now, self.connected = self._wait_for_room() if rate else time.perf_counter(), True
            if self._stopping.is_set():
                return
            started = started or now
            time_s = index / rate if rate else max(now - started, self._last[0] + 2 * TICK_S)
            self._offer(time_s, time_s + (1 / rate if rate else 0), video_frame(pixels, f"frame {index}"), now)

    def _offer(self, time_s: float, end_s: float, frame: VideoFrame, received: float) -> None:
        self.counts["decoded"] += 1
        self.end_s, self._last = end_s, (time_s, time.perf_counter())
        if self._sampler.takes(time_s):
            pixels, state = (None, "damaged") if frame.is_corrupt else (frame, READABLE)
            self._put(Decoded(time_s, pixels, state, self._pixel_aspect, received))
