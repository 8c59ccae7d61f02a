"""Read CSV files as spreadsheets save them, and write ones that are safe to open there."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from .errors import GraderError
from .files import write_text
from .grades import parse_grade

MAX_BYTES = 50_000_000
# The headings that each column goes by, without case, spaces or punctuation.
HEADINGS = {
    "file": r"(image|video|recording|file)(file)?(name|path)?|path",
    "grade": r"(readers?)?(grade|mes|mayo)(endoscopic)?(sub)?(score|grade)?|label|score",
    "patient": r"(patient|subject)(id|no|number)?",
    "fold": r"fold|splitindex",
    "reader": r"(reader|rater)(id|name)?",
    "class": r"classname",
}
_FORMULA = r"\s*[=+\-@]|[\t\r]"


@dataclass(frozen=True)
class Row:
    table: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str) -> GraderError:
        return GraderError(f"{self.table}, line {self.line}: {cause}")

    def file(self) -> str:
        """The file's name with forward slashes, and without the quote that `write_table` may add."""
        if not self.cells["file"]:
            raise self.error("the file name is empty")
        return re.sub(f"^'(?={_FORMULA})", "", self.cells["file"]).replace("\\", "/")

    def path(self) -> Path:
        """The file, relative to the table. Accents may be composed in one and not in the other."""
        spellings = [self.file(), *(unicodedata.normalize(form, self.file()) for form in ("NFC", "NFD"))]
        paths = [self.table.parent / spelling for spelling in spellings]
        return next((path for path in paths if path.exists()), paths[0])

    def grade(self) -> float:
        if (grade := parse_grade(self.cells["grade"])) is None:
            raise self.error(
                f"{self.cells['grade']!r} is not a grade; write 0, 1, 2 or 3, or 1.5 for one in between "
                "(spreadsheets turn 1-2 into a date)"
            )
        return grade


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The non-empty rows below the first line that holds the required headings."""
    if path.stat().st_size > MAX_BYTES:
        raise GraderError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB for a table")
    text = charset_normalizer.from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise GraderError(f"{path}: not a text table; save it as CSV UTF-8")
    readings = [_read(path, str(text), separator, required, optional) for separator in ",;\t|"]
    if not (found := [reading for reading in readings if reading]):
        raise GraderError(f"{path}: no header row with the columns {', '.join(required)}")
    header, columns, lines = max(found, key=lambda reading: len(reading[0]))
    rows = []
    for line, cells in lines:
        if not any(cells) or cells == header:
            continue
        row = Row(path, line, {name: cells[at] if at < len(cells) else "" for name, at in columns.items()})
        if any(cells[len(header) :]):
            raise row.error("more cells than headings; put quotes around a value that holds the separator")
        rows.append(row)
    if not rows:
        raise GraderError(f"{path}: no rows below the header")
    return rows


def _read(
    path: Path, text: str, separator: str, required: Sequence[str], optional: Sequence[str]
) -> tuple[list[str], dict[str, int], list[tuple[int, list[str]]]] | None:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise GraderError(f"{path}, line {reader.line_num}: {error}") from error
    for index, (line, cells) in enumerate(lines[:100]):
        plain = [re.sub(r"\(.*\)|[\W_]", "", cell.casefold()) for cell in cells]
        places = {
            name: [at for at, heading in enumerate(plain) if heading == name]
            or [at for at, heading in enumerate(plain) if re.fullmatch(HEADINGS[name], heading)]
            for name in (*required, *optional)
        }
        if all(places[name] for name in required):
            for name, found in places.items():
                if len(found) > 1:
                    twins = " and ".join(repr(cells[at]) for at in found)
                    raise GraderError(f"{path}, line {line}: {twins} could each be the {name} column; rename one")
            return cells, {name: found[0] for name, found in places.items() if found}, lines[index + 1 :]
    return None


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell for cell in row)
    write_text(path, text.getvalue())
