"""Cut a day's feed into procedures, each with its own record and report."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from streamer.errors import GraderError
from streamer.frame import Frame
from streamer.model.loaded import Model
from streamer.procedure.examinations import Boundaries
from streamer.procedure.so_far import GradeSoFar
from streamer.record.folder import REPORT, holds_a_run
from streamer.record.lock import holding
from streamer.record.log import FRAMES
from streamer.record.writer import Reading, RunWriter
from streamer.reports.publish import finish, publish
from streamer.reports.report import Report
from streamer.settings import Settings

from .feed import Feed

_WITHDRAWN_S = 3.0  # this long outside the body ends what was left of a procedure that was ended by hand

log = logging.getLogger("streamer")


class Procedures:
    """The first lies in `folder` itself and later ones in `procedure-002` and on, past any that are there already.

    The caller holds `folder`'s lock.
    """

    def __init__(
        self,
        folder: Path,
        name: str,
        feed: Feed,
        model: Model,
        settings: Settings,
        on_report: Callable[[Path, Report], None],
    ) -> None:
        self._folder, self._name, self._feed = folder, name, feed
        self._model, self._settings, self._on_report = model, settings, on_report
        self.reports: dict[Path, Report] = {}
        self._boundaries = Boundaries(settings.split_s)
        self._open: _Procedure | None = None
        self._waiting: list[Frame] = []  # the start of what may turn out to be the next examination
        self._reusable = folder if settings.overwrite else None
        self._counted: Counter[str] = Counter()
        self._latest_s, self._ended_s = 0.0, -math.inf  # of the latest frame, and of the latest end by hand

    def finish_abandoned(self) -> None:
        """Report on the procedures that a killed process left."""
        for folder in (self._folder, *sorted(self._folder.glob("procedure-*"))):
            if (folder / FRAMES).exists() and not (folder / REPORT).exists() and folder != self._reusable:
                try:
                    publish(folder)
                    log.warning("%s: an earlier run stopped before it finished; it now has a report", folder)
                except GraderError as error:
                    log.warning("%s", error)

    def add(self, frame: Frame) -> Reading:
        boundaries, procedure = self._boundaries, self._open
        ended = boundaries.ended(frame.time_s)
        # The day's first record begins with its first frame, and is dropped if no patient comes in time.
        idle = procedure and boundaries.start_s is None and frame.time_s - procedure.start_s > self._settings.split_s
        if ended or idle or (frame.state != "gap" and self._is_withdrawn(frame.time_s)):
            self.finish(frame.time_s, [])
        self._latest_s = frame.time_s
        boundaries.add(frame.time_s, frame.state)
        if not self._open:
            if not self._waiting and self.reports:
                self._counted = self._feed.counts - Counter(decoded=1)
            if boundaries.start_s is not None or not self.reports:
                self._waiting.append(frame if frame.prediction else Frame(frame.time_s, None, frame.state))
            if self.reports and not frame.prediction and not boundaries.examining:
                return Reading(
                    self._name, round(frame.time_s, 3), frame.state, picture=frame.square, in_procedure=False
                )
            self._open = self._begin(self._waiting[0].time_s)
            for earlier in self._waiting[:-1]:
                self._open.add(earlier)
            self._waiting.clear()
        self._count(self._open.writer)
        reading = self._open.add(frame)
        return replace(
            reading, source=self._name, time_s=round(frame.time_s, 3), in_procedure=boundaries.start_s is not None
        )

    def end(self) -> tuple[Path, Report] | None:
        """By hand. What the scope still shows afterwards is kept, as a procedure of its own."""
        if not (procedure := self._open) or not self._boundaries.examining:
            return None
        self._ended_s = self._latest_s
        self.finish(self._latest_s, [])
        return procedure.writer.folder, self.reports[procedure.writer.folder]

    def _is_withdrawn(self, time_s: float) -> bool:
        """The scope was in the body at an end by hand, and is out now. That rest must not join the next patient."""
        start_s = self._boundaries.start_s
        return (
            start_s is not None
            and start_s - self._ended_s < _WITHDRAWN_S
            and time_s - self._ended_s < self._settings.split_s
            and time_s - self._boundaries.end_s > _WITHDRAWN_S
        )

    def finish(self, end_s: float, problems: list[str]) -> None:
        """End the open procedure, if there is one."""
        procedure, self._open = self._open, None
        self._boundaries.close()
        self._waiting.clear()
        if procedure:
            with procedure.held:
                self._count(writer := procedure.writer)
                writer.metadata.end_s, writer.metadata.problems = end_s - procedure.start_s, problems
                self.reports[writer.folder] = report = finish(writer)
            self._reusable = None if report.examinations else writer.folder
            self._on_report(writer.folder, report)

    def _begin(self, time_s: float) -> "_Procedure":
        later = (self._folder / f"procedure-{number:03}" for number in count(2))
        folder = self._reusable or next(path for path in chain([self._folder], later) if not holds_a_run(path))
        procedure = _Procedure(RunWriter(folder, self._feed.source.name, self._model, self._settings), time_s)
        if folder != self._folder:
            procedure.held.enter_context(holding(folder, f"watching {self._feed.source.name}"))
        return procedure

    def _count(self, writer: RunWriter) -> None:
        since, metadata = self._feed.counts - self._counted, writer.metadata
        metadata.decoded, metadata.dropped, metadata.damaged = since["decoded"], since["dropped"], since["damaged"]
        metadata.performance["reconnections"] = since["reconnections"]


class _Procedure:
    """Its record counts time from its own start."""

    def __init__(self, writer: RunWriter, start_s: float) -> None:
        self.writer, self.start_s, self.held = writer, start_s, ExitStack()
        self._so_far = GradeSoFar(writer.rule)
        writer.metadata.live = True

    def add(self, frame: Frame) -> Reading:
        reading = self.writer.add(frame._replace(time_s=frame.time_s - self.start_s))
        return replace(reading, procedure_grade=self._so_far(reading.time_s, reading.state, reading.probabilities))
