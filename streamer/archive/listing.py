"""Which recordings an archive holds: those below a folder, or those that a list names."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from streamer import tables
from streamer.errors import GraderError
from streamer.files import files_below
from streamer.record.folder import OUTPUT_FILES
from streamer.record.log import FRAMES
from streamer.sources import dicom_pictures, stills
from streamer.sources.dicom_pictures import dicom_kind

SUFFIXES = frozenset(
    ".mp4 .m4v .mov .qt .mkv .webm .avi .ts .mts .m2ts .m2t .mpg .mpeg .m2v .m2p .vob .mod .tod .wmv .asf .flv "
    ".f4v .mxf "
    ".dv .3gp .ogv .nut .y4m .h264 .264 .h265 .265 .hevc .mjpeg .mjpg".split()
)


@dataclass
class Entry:
    """A row of the summary."""

    name: str  # of the file, or of its first part
    parts: list[str]  # absolute paths
    folder: str = ""  # of its results, within the archive's
    columns: dict[str, str] = field(default_factory=dict)  # a list's other cells, by its own headings
    study: dict[str, str] = field(default_factory=dict)  # of those, the patient, visit, visit_order and arm
    status: str = "pending"  # or "error", or "graded"
    cause: str = ""  # of an error


def find_recordings(sources: Sequence[Path], passed_over: Counter[str]) -> list[Entry]:
    """A file that is reached twice is kept once, unless a list says different things of it."""
    found: dict[object, Entry] = {}
    names: dict[tuple[str, ...], str] = {}
    taken: set[str] = set()
    for source in sources:
        if source.is_dir():
            prefix = f"{source.as_posix()}/" if len(sources) > 1 else ""
            listed = [
                _entry(prefix + path.relative_to(source).as_posix(), path)
                for path in recordings_below(source, passed_over)
            ]
        else:
            listed = (
                list(_listed(source))
                if source.suffix.lower() in tables.SUFFIXES
                else [_entry(source.as_posix(), source)]
            )
        if not listed:
            raise GraderError(f"{source}: no recordings below it. {passed_over_sentence(passed_over)}".strip())
        for entry in listed:
            if (parts := tuple(map(os.path.realpath, entry.parts))) not in names:
                names[parts] = entry.name if entry.name not in taken else " + ".join(entry.parts)
                taken.add(names[parts])
            entry.name, entry.folder = names[parts], _result_folder(names[parts])
            if found.setdefault((parts, *entry.columns.items()), entry) is not entry:
                passed_over["reached twice"] += 1
    return list(found.values())


def recordings_below(folder: Path, passed_over: Counter[str] | None = None) -> list[Path]:
    reasons = {path: _reason_against(path) for path in files_below(folder, None, passed_over)}
    if passed_over is not None:
        passed_over.update(filter(None, reasons.values()))
    return [path for path, reason in reasons.items() if not reason]


def passed_over_sentence(passed_over: Counter[str]) -> str:
    reasons = "; ".join(f"{count} {reason}" for reason, count in (+passed_over).most_common())
    return f"Passed over {passed_over.total()} files: {reasons}." if reasons else ""


def _reason_against(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if (path.name in OUTPUT_FILES or path.match("annotated.[0-9]*.mp4")) and (path.parent / FRAMES).exists():
        return "among this program's results"
    if suffix in SUFFIXES:
        return None
    if suffix in stills.SUFFIXES or (kind := dicom_kind(path)) == "still":
        return "that are stills (see --images)"
    if kind == "document":
        return "that are DICOM without pictures"
    if kind or suffix in dicom_pictures.SUFFIXES:  # a damaged one gets a row that says so
        return None
    return f"named {suffix}" if suffix and len(suffix) < 7 and not suffix[1:].isdigit() else "of no known type"


def _entry(name: str, path: Path) -> Entry:
    return Entry(name, [os.path.abspath(path)])


def _listed(table: Path) -> Iterator[Entry]:
    """Rows with the same `part_of` are one recording, in the order of the rows."""
    wholes: dict[str, Entry] = {}
    for row in tables.read_table(table, ("file",), ("part_of", "patient", "visit", "visit_order", "arm")):
        entry = _entry(row.file(), row.path())
        entry.columns = {heading: cell for heading, cell in row.written.items() if heading != row.headings["file"]}
        entry.study = {name: cell for name, cell in row.cells.items() if name not in ("file", "part_of")}
        if not row.path().exists():
            entry.status, entry.cause = "error", f"{row.path()}: no such file{tables.encoding_hint(row.file())}"
        if (key := tables.name_key(row.cells.get("part_of", ""))) not in wholes:
            wholes |= {key: entry} if key else {}
            yield entry
            continue
        whole = wholes[key]
        for name in ("patient", "visit"):
            if entry.study.get(name) and tables.patient_key(entry.study[name]) != tables.patient_key(whole.study[name]):
                raise row.error(f"it is part of {row.cells['part_of']!r}, whose first part has another {name}")
        whole.parts += entry.parts
        if entry.cause:
            whole.status, whole.cause = entry.status, entry.cause


def _result_folder(name: str) -> str:
    """Mirrors the archive's tree. A name that would lead out of it goes under a hash of its folder."""
    path = Path(name)
    if path.is_absolute() or ".." in path.parts:
        path = Path(hashlib.sha256(os.fsencode(path.parent)).hexdigest()[:8], path.name)
    return f"{path.as_posix()}.result"
