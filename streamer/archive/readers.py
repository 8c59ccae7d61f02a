"""A table of readers' grades: a row for each reading, or a column for each reader."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from streamer.errors import GraderError
from streamer.tables import Row, grade_in, name_key, plain, read_table

from .listing import Entry

Readings = dict[str, dict[str, float | None]]  # reader -> recording -> grade, or None for "not evaluable"

_READER = r"read|rater|central|local|adjudic|endoscopist|^dr|^r\d|mes$|^mes|mayo|grade|score"
# Columns whose small numbers are no grades.
_NO_READER = (
    r"(patient|subject|case|visit|week|month|day|arm|site|cent(er|re)|group|fold|part|age|sex|room|row|id|no$"
    r"|bbps|note|comment).*"
)


def read_readers(table: Path, entries: Sequence[Entry]) -> tuple[Readings, list[str]]:
    """The grades, and the names that match no recording. A name may omit folders or the suffix if it stays unique."""
    names, spellings = {entry.name for entry in entries}, defaultdict(set)
    for entry in entries:
        for spelling in (each for part in entry.parts for each in _spellings(Path(part))):
            spellings[spelling].add(entry.name)
    rows = read_table(table, ("file",), ("grade", "reader"))
    columns = [None] if "grade" in rows[0].cells else _reader_columns(rows)
    readings: Readings = defaultdict(dict)
    unknown = []
    for row in rows:
        matches = {row.file()} if row.file() in names else spellings.get(_key(row.file()), set())
        if len(matches) > 1:
            raise row.error(f"{row.file()} could be {' or '.join(sorted(matches)[:2])}; add its folder")
        unknown += [] if matches else [row.file()]
        for column in columns:
            grade = None if math.isnan(written := row.grade(column)) else written
            reader = name_key(column or row.cells.get("reader", ""))
            if matches and readings[reader].setdefault(next(iter(matches)), grade) != grade:
                raise row.error(f"{row.file()} has another grade above; add a `reader` column to keep both")
    return dict(readings), unknown


def _reader_columns(rows: list[Row]) -> Sequence[str]:
    """Those that mostly hold grades. Where some are headed as a reader's, the others are taken for something else."""

    def holds_grades(heading: str) -> bool:
        grades = [grade_in(row.written[heading]) for row in rows if row.written[heading]]
        return 2 * sum(grade is not None for grade in grades) > len(grades)

    graded = [heading for heading in rows[0].written if heading != rows[0].headings["file"] and holds_grades(heading)]
    named = [heading for heading in graded if re.search(_READER, plain(heading))]
    if not (columns := named or [heading for heading in graded if not re.fullmatch(_NO_READER, plain(heading))]):
        raise GraderError(
            f"{rows[0].table}: no header row with the columns file, grade; nor a column of grades for each reader"
        )
    return columns


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", PurePosixPath(name).as_posix()).casefold()


def _spellings(path: Path) -> Iterable[str]:
    for parts in (path.parts, path.with_suffix("").parts):
        yield from (_key(PurePosixPath(*parts[first:]).as_posix()) for first in range(len(parts)))
