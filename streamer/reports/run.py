"""A run's folder, opened for reading."""

from functools import cached_property
from pathlib import Path
from typing import Any

from streamer import migrations
from streamer.errors import GraderError
from streamer.files import read_json
from streamer.procedure.rule import Stretch, Verdict
from streamer.procedure.smoothing import ShownGrade
from streamer.procedure.timeline import Timeline
from streamer.record.folder import REPORT
from streamer.record.log import read_log
from streamer.record.metadata import RunMetadata

from .report import Report, build_report


class StoredRun:
    """Each part is read when it is first needed. Opening a run changes nothing in it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    @cached_property
    def metadata(self) -> RunMetadata:
        return RunMetadata.load(self.folder)

    @cached_property
    def timeline(self) -> Timeline:
        timeline = read_log(self.folder, self.metadata.end_s)
        if self.metadata.rescored_rule is not None:
            shown = ShownGrade(self.metadata.fitted_rule())
            for row, state in enumerate(timeline.states):
                if state == "gap":
                    shown.reset()
                elif timeline.grades[row] >= 0:
                    timeline.grades[row], _ = shown(timeline.times[row], timeline.probabilities[row])
        return timeline

    @cached_property
    def report(self) -> Report:
        """The stored one, which keeps its grade until the run is rescored; or one of what is logged so far."""
        if not (path := self.folder / REPORT).exists():
            return build_report(self.timeline, self.metadata)
        try:
            return Report(**migrations.report(read_json(path)))
        except (KeyError, TypeError) as error:
            raise GraderError(f"{path}: not a report, or from a later release ({error!r})") from error

    @property
    def verdict(self) -> Verdict | None:
        """As the report gives it."""
        if (report := self.report).mes is None:
            return None
        stretches: list[Any] = [report.evidence, report.uncounted]
        return Verdict(report.mes, tuple(report.probabilities or ()), *(each and Stretch(**each) for each in stretches))
