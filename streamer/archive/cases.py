"""Each recording of an archive as it stands now: the model's report, its readers' grades, and the final grade."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from streamer.errors import GraderError
from streamer.procedure.settling import Settlement, settle
from streamer.record.folder import REPORT
from streamer.record.review import latest_reviews
from streamer.reports.report import Report
from streamer.reports.run import StoredRun
from streamer.tables import name_key

from .index import Index
from .listing import Entry


@dataclass
class Case:
    entry: Entry
    report: Report | None
    readings: dict[str, float]  # by reader, in the order in which they read; NaN is "not evaluable"
    cause: str = ""  # why it has no report
    reviewers: frozenset[str] = frozenset()  # those of the readers who saved a review

    @cached_property
    def settlement(self) -> Settlement:
        """A table is blank wherever a reader didn't read, so only a review's "not evaluable" is a verdict."""
        return settle(
            [grade for reader, grade in self.readings.items() if reader in self.reviewers or not math.isnan(grade)]
        )

    @property
    def urgency(self) -> tuple[bool, bool]:
        """Those that most need a reader sort first."""
        return self.settlement.status != "disputed", not (self.report and self.report.needs_reader)

    @property
    def model_mes(self) -> int | None:
        return self.report.mes if self.report else None

    @property
    def final_mes(self) -> int | None:
        """The readers' where they have settled, else the model's."""
        return self.model_mes if self.settlement.decided_by is None else self.settlement.mes

    @property
    def method(self) -> tuple[str, str] | None:
        """The ids of the model and of the rule that gave its report."""
        if not self.report:
            return None
        rule = json.dumps(self.report.rule, sort_keys=True).encode()
        return self.report.model.get("id", ""), f"{self.report.rule.get('kind')}-{hashlib.sha256(rule).hexdigest()[:6]}"


def cases_of(out: Path, index: Index) -> list[Case]:
    return [_case(out / entry.folder, entry, index) for entry in index.entries]


def _case(folder: Path, entry: Entry, index: Index) -> Case:
    listed = {reader: grades[entry.name] for reader, grades in index.readings.items() if entry.name in grades}
    case = Case(
        entry, None, {reader: math.nan if grade is None else grade for reader, grade in listed.items()}, entry.cause
    )
    if entry.status == "graded":
        try:
            case.report = StoredRun(folder).report if (folder / REPORT).exists() else None
            case.cause = "" if case.report else "its results are gone"
            reviewed = {name_key(each.reader): each.grade for each in latest_reviews(folder) if each.grade is not None}
            case.readings, case.reviewers = case.readings | reviewed, frozenset(reviewed)
        except GraderError as error:
            case.report, case.cause = None, str(error)
    return case
