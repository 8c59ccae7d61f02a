"""`archive.json`: what an archive's tables are made from, beside its recordings' own results."""

import csv
from dataclasses import asdict, dataclass, field
from pathlib import Path

from streamer import migrations
from streamer.errors import GraderError
from streamer.files import read_json, write_json

from .listing import Entry

INDEX, SUMMARY = "archive.json", "summary.csv"


@dataclass
class Index:
    entries: list[Entry]
    # From --readers: reader -> recording -> grade, or None for "not evaluable"; and the names that match no recording.
    readings: dict[str, dict[str, float | None]] = field(default_factory=dict)
    not_in_archive: list[str] = field(default_factory=list)
    format_version: int = 2

    @classmethod
    def load(cls, out: Path) -> "Index":
        if (out / INDEX).exists():
            fields = read_json(out / INDEX)
        else:
            with (out / SUMMARY).open(encoding="utf-8-sig", errors="replace", newline="") as file:
                fields = migrations.archive(csv.DictReader(file))
        try:
            return cls(**fields | {"entries": [Entry(**entry) for entry in fields["entries"]]})
        except (KeyError, TypeError) as error:
            raise GraderError(f"{out / INDEX}: not an archive's index, or from a later release ({error!r})") from error

    def save(self, out: Path) -> None:
        write_json(out / INDEX, asdict(self))


def is_archive(folder: Path) -> bool:
    return (folder / INDEX).exists() or ((folder / SUMMARY).exists() and any(folder.rglob("*.result")))


def archive_of(result: Path) -> Path | None:
    """The archive that a recording's results are part of."""
    return next(filter(is_archive, result.resolve().parents), None) if result.resolve().suffix == ".result" else None
