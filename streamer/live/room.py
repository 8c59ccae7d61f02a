"""Live sources from end to end. Each has threads of its own, so it can't hold up another."""

import logging
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from streamer.errors import GraderError, describe
from streamer.model.loaded import Model
from streamer.pipeline import grade_video
from streamer.record.writer import Reading
from streamer.reports.report import Report
from streamer.settings import Settings

from .feed import Feed
from .procedures import Procedures

log = logging.getLogger("streamer")


class Room:
    """A source that is being watched. `name`, `status` and `end_procedure` are public, and safe in any thread."""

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
        self.error: BaseException | None = None
        self._frames = grade_video(model, feed.source.name, feed, settings, live=True)
        self._problems: list[str] = []
        self._writing = threading.RLock()
        self.thread = threading.Thread(target=self._run, name="room", daemon=True)

    @property
    def status(self) -> Literal["connecting", "connected", "reconnecting", "ended"]:
        if self.feed.ended:
            return "ended"
        return "connected" if self.feed.connected else "reconnecting" if self.feed.counts["decoded"] else "connecting"

    def end_procedure(self) -> tuple[Path, Report] | None:
        """End the procedure that is under way, if there is one, and return its folder and report. Watching goes on."""
        with self._writing:
            return self.procedures.end()

    def start(self) -> None:
        self.procedures.finish_abandoned()
        self.feed.start()
        self.thread.start()

    def stop(self, problems: list[str]) -> None:
        self._problems = problems
        self.feed.stop()

    def _run(self) -> None:
        try:
            for frame in self._frames:
                with self._writing:
                    reading = self.procedures.add(frame)
                    if frame.received is not None:
                        self.analysed += 1
                        self.on_latency(time.perf_counter() - frame.received)
                    self._on_frame(reading)  # within, so that no reading comes after its procedure's report
        except BaseException as error:
            self.error = error
        self.feed.stop()
        try:
            problems = [*self._problems, *self.feed.problems, *(["stopped by an error"] if self.error else [])]
            with self._writing:
                self.procedures.finish(self.feed.end_s, problems)
        except BaseException as error:
            self.error = self.error or error


def watch(rooms: list[Room], stop: threading.Event, duration_s: float | None) -> None:
    """Until every source has ended, `stop` is set or the time is up. A room that fails doesn't end the others."""
    deadline, running, problems = time.perf_counter() + (duration_s or math.inf), [], ["interrupted"]
    try:
        for room in rooms:
            room.start()
            running.append(room)
        while running and not stop.is_set() and time.perf_counter() < deadline:
            running[0].thread.join(0.02)
            for room in [room for room in running if not room.thread.is_alive()]:
                running.remove(room)
                if room.error and len(rooms) > 1:
                    log.error("%s: %s", room.name, describe(room.error))
        problems = problems if stop.is_set() else []
    finally:
        for room in running:
            room.stop(problems)
        for room in running:
            room.thread.join()
            room.feed.join(1.0)  # for its recording to be closed
    errors = [room.error for room in rooms if room.error]
    if bugs := [error for error in errors if not isinstance(error, GraderError)]:
        raise bugs[0]
    if len(errors) == len(rooms):
        raise errors[0]
