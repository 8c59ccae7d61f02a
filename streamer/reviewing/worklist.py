"""The procedures below a folder, with how far their reading has come."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from streamer import migrations
from streamer.errors import GraderError, describe
from streamer.record.folder import REPORT
from streamer.record.lock import in_use
from streamer.record.log import FRAMES
from streamer.record.review import REVIEW, REVIEWS, Review, latest_reviews
from streamer.reports.report import Report
from streamer.reports.reviewed import settlement_of
from streamer.reports.run import StoredRun

_PASSED_OVER = re.compile(r"\..*|.*\.result\.\d+|.*\.unfinished|replaced-\d+")
_NOTHING_TO_DO = 4


@dataclass(frozen=True)
class WorkItem:
    id: str  # of the folder and its recording together, so it never leads to another recording; it shows no name
    folder: Path
    name: str
    report: Report | None  # None where it can't be opened
    reviews: list[Review] = field(default_factory=list)  # each reader's latest
    status: str = "damaged"  # or "unread", "read", "agreed", "disputed", "settled", "not evaluable"
    mes: int | None = None  # the readers', where they have settled it
    problem: str = ""  # why it can't be opened

    def review_by(self, reader: str) -> Review | None:
        return next((each for each in self.reviews if reader.strip() and each.is_by(reader)), None)

    def rank(self, reader: str) -> int:
        """First what needs a third reader, then what the model is unsure of, the other unread, and second reads."""
        if not self.report or self.review_by(reader):
            return _NOTHING_TO_DO
        if self.status == "unread":
            return 1 if self.report.needs_reader else 2
        return 0 if self.status == "disputed" else 3 if len(self.reviews) == 1 else _NOTHING_TO_DO

    def needs(self, reader: str) -> bool:
        return self.rank(reader) < _NOTHING_TO_DO


class Worklist:
    """It follows the disk, and reads again only what has changed there.

    Hidden folders, superseded runs, runs that are being written and a room's wait for its first patient are left out.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._read: dict[Path, tuple[object, WorkItem | None]] = {}
        self._folders: dict[str, Path] = {}

    def items(self) -> list[WorkItem]:
        found = [item for folder in self._runs() if (item := self._item(folder))]
        self._folders = {item.id: item.folder for item in found}
        return found

    def find(self, id: str) -> WorkItem | None:
        item = self._item(folder) if (folder := self._folders.get(id)) else None
        return item if item and item.id == id else next((each for each in self.items() if each.id == id), None)

    def _runs(self) -> Iterator[Path]:
        for parent, folders, files in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if not _PASSED_OVER.fullmatch(name))
            if FRAMES in files:
                folders[:] = [name for name in folders if name != REVIEWS]
                yield Path(parent)

    def _item(self, folder: Path) -> WorkItem | None:
        log, report, *_ = stamps = [_stamp(f"{folder}/{name}") for name in (FRAMES, REPORT, REVIEW, REVIEWS)]
        if not log or (not report and in_use(folder)):
            return None
        if (known := self._read.get(folder)) is None or known[0] != stamps:
            known = self._read[folder] = stamps, self._open(folder)
        return known[1]

    def _open(self, folder: Path) -> WorkItem | None:
        place = folder.relative_to(self.folder).as_posix()
        name = self.folder.name if place == "." else place.removesuffix(".result")
        try:
            report, reviews = (run := StoredRun(folder)).report, latest_reviews(folder)
            if not (report.examinations or reviews or migrations.is_from_format_1(report)) and run.metadata.live:
                return None
        except (GraderError, OSError) as error:
            return WorkItem(_id(place), folder, name, None, problem=describe(error))
        status, mes, _ = settlement_of(reviews)
        recording = report.source_sha256 or f"{report.source} {report.started}"
        return WorkItem(_id(f"{place} {recording}"), folder, name, report, reviews, status, mes)


def _id(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def _stamp(path: str) -> tuple[int, int, int] | None:
    with suppress(OSError):
        return (status := os.stat(path)).st_mtime_ns, status.st_ino, status.st_size
    return None
