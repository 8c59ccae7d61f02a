"""Cut a day's feed into procedures, each with its own record and report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from streamer.gate import OUTSIDE, READABLE
from streamer.model.loaded import Model
from streamer.picture.preprocess import Sample
from streamer.record.writer import Reading, Run, holds_a_run
from streamer.reports.report import Report
from streamer.settings import Settings

from .feed import Feed


class Procedures:
    """The first lies in `folder` itself and later ones in `procedure-002` and on, past any that are there already."""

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
        self._run: Run | None = None
        self._reusable = folder if settings.overwrite else None
        self._start_s = self._inside_s = 0.0
        self._counted: Counter[str] = Counter()

    def add(self, sample: Sample, received: float) -> Reading:
        if self._run and sample.time_s - self._inside_s > self._settings.split_s:
            self.finish(sample.time_s, [])
        if not self._run and (not self.reports or sample.state == READABLE):
            self._begin(sample.time_s)
        if not self._run:
            return Reading(self._name, round(sample.time_s, 3), sample.state, None, None, None, None, sample.square)
        if sample.state not in OUTSIDE:
            self._inside_s = sample.time_s
        self._count(self._run)
        reading = self._run.add(
            replace(sample, time_s=sample.time_s - self._start_s), received if sample.square is not None else None
        )
        return replace(reading, source=self._name, time_s=round(sample.time_s, 3))

    def finish(self, end_s: float, problems: list[str]) -> None:
        if run := self._run:
            self._run = None
            self._count(run)
            run.facts.end_s, run.facts.problems = end_s - self._start_s, problems
            self.reports[run.folder] = report = run.finish()
            # Waiting for the day's first patient leaves no report of its own.
            self._reusable = None if report.frames["readable"] else run.folder
            self._on_report(run.folder, report)

    def _begin(self, time_s: float) -> None:
        later = (self._folder / f"procedure-{number:03}" for number in count(2))
        free = self._folder if not holds_a_run(self._folder) else next(path for path in later if not holds_a_run(path))
        settings = replace(self._settings, overwrite=self._reusable is not None)
        self._run = Run(self._reusable or free, self._feed.source.name, self._model, settings)
        self._run.facts.live, self._start_s, self._inside_s = True, time_s, time_s
        self._counted = self._feed.counts.copy() if self.reports else Counter()

    def _count(self, run: Run) -> None:
        since = self._feed.counts - self._counted
        run.facts.decoded, run.facts.dropped, run.facts.damaged = since["decoded"], since["dropped"], since["damaged"]
        run.facts.performance["reconnections"] = since["reconnections"]
