"""Read tables as spreadsheets save them, and write ones that are safe to open there."""

import csv
import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from .errors import GraderError, describe
from .files import write_text
from .grades import parse_grade

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
MAX_BYTES = 50_000_000
_ID = "(id|no|nr|number|code|key)?"
# The headings that each column goes by, without case, spaces or punctuation. An earlier pattern wins over a later one.
HEADINGS = {
    "file": ("file", r"(image|video|recording|file)(file)?(name|path)?|path"),
    "grade": (r"(readers?)?(grade|mes|mayo)(endoscopic)?(sub)?(score|grade)?|label|score",),
    "patient": ("patient", f"(patient|subject){_ID}", f"(participant|pat|pt|subj|usubj){_ID}|pid|mrn", f"case{_ID}"),
    "fold": ("fold|splitindex",),
    "reader": (r"(reader|rater)(id|name)?",),
    "part_of": ("partof",),
    "visit": ("visit", "visit(name|label|id)|timepoint", "visit(no|nr|num|number)|week"),
    "visit_order": ("visitorder", "visit(no|nr|num|number)", "visitdate"),
    "arm": ("arm", "(treatment|study)?(arm|group)|treatment|cohort"),
}
_NOT_EVALUABLE = r"|ne|na|(not|non|un)(evaluable|assessable|gradable|readable)"
_FORMULA = r"\s*[=+\-@]|[\t\r]"

Lines = list[tuple[int, list[str]]]  # each with its number


@dataclass(frozen=True)
class Row:
    table: Path
    line: int
    cells: dict[str, str]  # of the columns that were asked for, by their names here
    headings: dict[str, str]  # what the table calls those
    written: dict[str, str]  # every cell, by the table's own headings

    @property
    def others(self) -> dict[str, str]:
        return {heading: cell for heading, cell in self.written.items() if heading not in self.headings.values()}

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

    def grade(self, heading: str | None = None) -> float:
        """Of the grade column, or of another. NaN for "not evaluable", which is `NE` or a blank."""
        if (grade := grade_in(text := self.written[heading] if heading else self.cells["grade"])) is None:
            raise self.error(
                f"{text!r} is not a grade; write 0, 1, 2 or 3, NE for not evaluable, or 1.5 for one in between "
                "(spreadsheets turn 1-2 into a date)"
            )
        return grade


def grade_in(text: str) -> float | None:
    return math.nan if re.fullmatch(_NOT_EVALUABLE, re.sub(r"[\s./_-]", "", text.casefold())) else parse_grade(text)


def plain(heading: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", heading.casefold())


def name_key(text: str) -> str:
    """One spelling of a person's or a label's name, whatever its case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def patient_key(text: str) -> str:
    """One spelling for ids that a spreadsheet may have changed: 007, 7 and 7.0 are one patient."""
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", text)
    return str(int(number[1])) if number else name_key(text)


def encoding_hint(name: str) -> str:
    """To add where a table's name matches no file. A spreadsheet writes ? for a letter that its encoding lacks."""
    return (
        ""
        if name.isascii() and "?" not in name
        else "; the table's encoding is a likely cause, so save it as CSV UTF-8 or .xlsx"
    )


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The non-empty rows below the first line that holds the required headings."""
    if path.stat().st_size > MAX_BYTES:
        raise GraderError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB for a table")
    workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    headed = (_from_header(lines, required) for lines in (_sheets(path) if workbook else _separations(path)))
    if not (found := [lines for lines in headed if lines]):
        raise GraderError(f"{path}: no header row with the columns {', '.join(required)}")
    if workbook and len(found) > 1:
        raise GraderError(f"{path}: {len(found)} sheets have the columns {', '.join(required)}; save one by itself")
    (line, header), *lines = max(found, key=lambda lines: len(lines[0][1]))
    headings: dict[str, str] = {}
    for name in (*required, *optional):
        if len(matches := _matches(name, header)) > 1:
            raise GraderError(
                f"{path}, line {line}: {' and '.join(map(repr, matches))} could each be the {name} column; rename one"
            )
        headings |= {name: matches[0]} if matches else {}
    names = [f"{each} ({at + 1})" if each in header[:at] else each for at, each in enumerate(header)]
    rows = []
    for line, cells in lines:
        if not any(cells) or cells == header:
            continue
        written = {name: cells[at] if at < len(cells) else "" for at, name in enumerate(names) if header[at]}
        rows.append(
            row := Row(path, line, {name: written[heading] for name, heading in headings.items()}, headings, written)
        )
        if any(cells[len(header) :]):
            raise row.error("more cells than headings; put quotes around a value that holds the separator")
    if not rows:
        raise GraderError(f"{path}: no rows below the header")
    return rows


def _matches(name: str, header: list[str]) -> list[str]:
    tiers = ([each for each in header if re.fullmatch(pattern, plain(each))] for pattern in HEADINGS[name])
    return next(filter(None, tiers), [])


def _from_header(lines: Lines, required: Sequence[str]) -> Lines:
    starts = (at for at, (_, cells) in enumerate(lines[:100]) if all(_matches(name, cells) for name in required))
    return lines[next(starts, len(lines)) :]


def _separations(path: Path) -> Iterator[Lines]:
    """The lines under each separator."""
    import charset_normalizer

    text = charset_normalizer.from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise GraderError(f"{path}: not a text table; save it as CSV UTF-8 or .xlsx")
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True)
        try:
            yield [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise GraderError(f"{path}, line {reader.line_num}: {error}") from error


def _sheets(path: Path) -> list[Lines]:
    import openpyxl

    def text(value: object) -> str:
        if isinstance(value, datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        return "" if value is None else str(value).strip()

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # it warns of styles that it skips
            sheets = [
                each
                for each in openpyxl.load_workbook(file, read_only=True, data_only=True)
                if each.sheet_state == "visible"
            ]
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs state too small a size
            return [[(line, list(map(text, cells))) for line, cells in enumerate(sheet.values, 1)] for sheet in sheets]
    except Exception as error:  # a damaged workbook raises the errors of zip, XML and openpyxl
        raise GraderError(f"{path}: not a readable workbook ({describe(error)[:100]})") from error


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (header, *rows):
        writer.writerow(f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell for cell in row)
    write_text(path, text.getvalue())
