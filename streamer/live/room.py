"""One live source from end to end. It reads and writes in threads of its own, so it can't hold up another."""

import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path

from streamer.errors import GraderError
from streamer.model.loaded import Model
from streamer.picture.preprocess import Intake, Sample
from streamer.record.writer import Reading
from streamer.reports.report import Report
from streamer.scenes import SceneGate
from streamer.settings import Settings

from .feed import Feed
from .procedures import Procedures


class Room:
    def __init__(
        self,
        name: str,
        feed: Feed,
        folder: Path,
        model: Model,
        settings: Settings,
        on_frame: Callable[[Reading], None],
        on_report: Callable[[Path, Report], None],
    ) -> None:
        self.name, self.feed, self._on_frame = name, feed, on_frame
        self.procedures = Procedures(folder, name, feed, model, settings, on_report)
        self.on_latency: Callable[[float], None] = lambda seconds: None
        self.analysed = 0
        self._error: BaseException | None = None
        self._intake = Intake(feed.source.name, model.bundle.preparation, settings)
        self._scenes = SceneGate()
        self._graded: queue.Queue[tuple[Sample, float] | None] = queue.Queue(256)
        self._problems: list[str] = []
        self._writer = threading.Thread(target=self._write, name="room", daemon=True)
        self._writer.start()
        feed.start()

    @property
    def error(self) -> BaseException | None:
        return self._error or self.feed.error

    @property
    def finished(self) -> bool:
        return self._error is not None or self.feed.finished

    def take(self) -> tuple[Sample, float] | None:
        """The next frame, prepared, and when it was received. A dropped frame never costs this work."""
        if self._error or (arrival := self.feed.take()) is None:
            return None
        if arrival.frame is None:
            return Sample(arrival.time_s, "gap"), arrival.received
        self._intake.shrinker.pixel_aspect = self.feed.pixel_aspect
        try:
            return self._intake(arrival.time_s, arrival.frame), arrival.received
        except GraderError as error:
            self._error = error
            return None

    def deliver(self, sample: Sample, received: float) -> None:
        try:
            self._graded.put_nowait((self._scenes(sample), received))
        except queue.Full:  # the disk or the listener has stalled
            self.feed.drop()

    def close(self, problems: list[str]) -> None:
        """Finish the open procedure."""
        self.feed.stop()
        self._problems = [*problems, *self.feed.problems, *(["stopped by an error"] if self.error else [])]
        self._graded.put(None)
        self._writer.join()

    def _write(self) -> None:
        while graded := self._graded.get():
            try:
                if not self._error:
                    reading = self.procedures.add(*graded)
                    if reading.state != "gap":
                        self.analysed += 1
                        self.on_latency(time.perf_counter() - graded[1])
                    self._on_frame(reading)
            except Exception as error:
                self._error = error
        try:
            self.procedures.finish(self.feed.end_s, self._problems)
        except Exception as error:
            self._error = self._error or error
