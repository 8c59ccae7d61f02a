"""How well an archive's grades agree with its readers'."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from streamer.files import write_json
from streamer.tables import read_table, write_table

from .kappa import confusion, kappa_interval, quadratic_kappa

Readings = dict[str, dict[str, float]]  # reader -> recording -> grade


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", PurePosixPath(name).as_posix()).casefold()


def read_readers(table: Path, recordings: dict[str, Path]) -> tuple[Readings, list[str]]:
    """The grades, and the names that match no recording. A name may omit folders or the suffix if it stays unique."""
    spellings: dict[str, set[str]] = defaultdict(set)
    for name, path in recordings.items():
        for spelling in _spellings(path):
            spellings[spelling].add(name)
    readings: Readings = defaultdict(dict)
    unknown = []
    for row in read_table(table, ("file", "grade"), ("reader",)):
        if not row.cells["grade"]:
            continue
        matches = {row.file()} if row.file() in recordings else spellings.get(_key(row.file()), set())
        if len(matches) > 1:
            raise row.error(f"{row.file()} could be {' or '.join(sorted(matches)[:2])}; add its folder")
        grade = row.grade()
        if not matches:
            unknown.append(row.file())
        elif readings[row.cells.get("reader", "").casefold()].setdefault(next(iter(matches)), grade) != grade:
            raise row.error(f"{row.file()} has another grade above; add a `reader` column to keep both")
    return dict(readings), unknown


def _spellings(path: Path) -> Iterable[str]:
    for parts in (path.parts, path.with_suffix("").parts):
        yield from (_key(PurePosixPath(*parts[first:]).as_posix()) for first in range(len(parts)))


def write_agreement(out: Path, rows: list[dict[str, Any]], readings: Readings, unknown: list[str]) -> dict[str, Any]:
    """`agreement.json`, and `disagreements.csv` with the widest and most confident first."""
    by_name = {row["file"]: row for row in rows}
    readers, disagreements = [], []
    for reader, grades in readings.items():
        graded = {name: grade for name, grade in grades.items() if by_name[name].get("mes") is not None}
        whole = {name: int(grade) for name, grade in graded.items() if grade.is_integer()}
        matrix = confusion(np.array(list(whole.values()), int), np.array([by_name[name]["mes"] for name in whole], int))
        kappa = float(quadratic_kappa(matrix))
        readers.append(
            {
                "reader": reader,
                "compared": len(whole),
                "without_model_grade": len(grades) - len(graded),
                "in_between_grades": len(graded) - len(whole),
                "qwk": None if np.isnan(kappa) else round(kappa, 4),
                "qwk_interval_95": kappa_interval(matrix),
                "accuracy": round(float(matrix.trace() / len(whole)), 4) if whole else None,
                "confusion": matrix.tolist(),
            }
        )
        for name, grade in graded.items():
            if abs(grade - (row := by_name[name])["mes"]) >= 1:
                disagreements.append((name, reader, f"{grade:g}", row["mes"], row["confidence"], row["folder"]))
    disagreements.sort(key=lambda item: (-abs(float(item[2]) - item[3]), -item[4]))
    write_table(
        out / "disagreements.csv", ("file", "reader", "reader_mes", "model_mes", "confidence", "folder"), disagreements
    )
    agreement = {"readers": readers, "not_in_archive": unknown, "look_first": [item[0] for item in disagreements[:10]]}
    write_json(out / "agreement.json", agreement)
    return agreement
