"""Graded stills in the layouts that people have: LIMUC, HyperKvasir, GastroVision, a folder per grade, or a CSV."""

import math
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from streamer.archive.listing import recordings_below
from streamer.errors import GraderError
from streamer.files import read_json
from streamer.grades import parse_grade
from streamer.sources.stills import is_still, stills_below
from streamer.tables import Row, encoding_hint, patient_key, plain, read_table

from .published import read_published
from .stills import Data, Fold, Still, partition

# Headings that suggest an id, and those of columns that group stills without being one.
_AN_ID = r"id$|code|n(o|r|umber)$|name|patient|subject|person|case|exam|procedure|study|record"
_NO_ID = (
    r"(segment|location|site|cent(er|re)|hospital|room|reader|rater|scope|visit|arm|age|sex|width|height"
    r"|note|comment|labelfrom)s?(id|name|code)?"
)


def load_data(path: Path, fold_lists: Path | None = None, videos: bool = False, needs_patients: bool = False) -> Data:
    """With `videos`, a folder per grade may hold recordings too, as a table always may.

    With `needs_patients`, a table's column that may name them must not go unused.
    """
    if path.is_file():
        data = _table(path, needs_patients)
    elif (path / "train_and_validation_sets").is_dir():
        test = _grade_folders(path / "test_set") if (path / "test_set").is_dir() else []
        data = Data("LIMUC", _grade_folders(path / "train_and_validation_sets"), test)
    elif published := read_published(path):
        data = published
    else:
        data = _with_videos(path) if videos else Data(path.resolve().name, _grade_folders(path))
    if fold_lists is None and data.name == "LIMUC":
        fold_lists = next((found.parents[1] for found in sorted(path.glob("**/fold_0/val.json"))), None)
    if fold_lists:
        data.folds = _listed_folds(fold_lists, data.stills)
    return data


def _with_videos(root: Path) -> Data:
    """A video outside the grade folders is an error only where there is nothing else."""
    found = [path for path in recordings_below(root) if not is_still(path)]
    graded = [video for video in found if _folder_grade(root, video) is not None]
    stills = _grade_folders(root, graded if graded or stills_below(root) else found)
    return Data(root.resolve().name, stills, strays=sorted({*found} - {*graded}))


def _folder_grade(root: Path, path: Path) -> float | None:
    top, *below = path.relative_to(root).parts
    return parse_grade(top) if below else None


def _grade_folders(root: Path, videos: Sequence[Path] = ()) -> list[Still]:
    """GRADE/image or GRADE/PATIENT/image; LIMUC's names carry the patient."""
    stills = []
    for path in [*stills_below(root), *videos]:
        below = path.relative_to(root).parts[1:]
        if (grade := _folder_grade(root, path)) is None:
            raise GraderError(f"{path}: not inside a folder named for a grade, such as '2', 'Mayo 2' or '1-2'")
        named = re.search(r"patient_(\d+)_", path.name, re.IGNORECASE)
        patient = named[1] if named else below[0] if len(below) > 1 else None
        stills.append(Still(path, grade, patient and patient_key(patient)))
    if not stills:
        raise GraderError(f"{root}: no images in folders named for a grade")
    return stills


def _table(path: Path, needs_patients: bool) -> Data:
    rows = read_table(path, ("file", "grade"), ("patient", "fold"))
    stills: dict[Path, Still] = {}
    with_ids = any(row.cells.get("patient") for row in rows)
    if needs_patients:
        _check_patient_column(rows, with_ids)
    graded = [row for row in rows if not math.isnan(row.grade())]
    if not graded:
        raise GraderError(f"{path}: no row has a grade")
    if len(graded) < len(rows):
        print(
            f"{path.name}: left out {len(rows) - len(graded)} rows that are not evaluable (NE or blank).",
            file=sys.stderr,
        )
    for row in graded:
        if (hint := encoding_hint(row.file())) and not row.path().exists():
            raise row.error(f"there is no file {row.file()}{hint}")
        if with_ids and not row.cells["patient"]:
            raise row.error("the patient is empty, so this still can't be kept apart from the same patient's others")
        still = Still(row.path(), row.grade(), patient_key(row.cells["patient"]) if with_ids else None)
        first = stills.setdefault(still.path.resolve(), still)
        if (first.grade, first.patient) != (still.grade, still.patient):
            raise row.error(f"{row.file()} is listed before with another grade or patient")
        if "fold" in row.cells:
            if not (number := re.fullmatch(r"(\d+)(?:[.,]0+)?", row.cells["fold"])):
                raise row.error(f"the fold must be a whole number, not {row.cells['fold']!r}")
            stills[still.path.resolve()] = replace(first, fold=int(number[1]))
    return Data(path.name, list(stills.values()), folds=partition(list(stills.values())))


def _check_patient_column(rows: list[Row], with_ids: bool) -> None:
    """A patient on both sides of a split makes every figure too good, and nothing else would show it."""
    table = rows[0].table
    if with_ids:
        print(f"{table.name}: the column {rows[0].headings['patient']!r} names the patient.", file=sys.stderr)
        return
    for heading in () if "patient" in rows[0].cells else rows[0].others:
        values = [value for row in rows if (value := row.written[heading])]
        kinds, named = len(set(values)), re.search(_AN_ID, plain(heading))
        if (
            2 * len(values) > len(rows)
            and (2 if named else 5) <= kinds < len(values)
            and not re.fullmatch(_NO_ID, plain(heading))
        ):
            raise GraderError(
                f"{table}: it has no patient column, but {heading!r} might be one. If so, rename it to 'patient'; "
                "if not, add an empty 'patient' column"
            )
    print(f"{table.name}: no column names the patient, so each still counts as another patient's.", file=sys.stderr)


def _listed_folds(folder: Path, stills: list[Still]) -> dict[int, Fold]:
    """LIMUC's `fold_K/{train,val}.json`, each a list of names per grade."""
    by_name = {still.path.name: still for still in stills}

    def listed(path: Path) -> list[Still]:
        names = [name for group in read_json(path).values() for name in group]
        if missing := [name for name in names if name not in by_name]:
            raise GraderError(f"{path}: {len(missing)} listed images are not in the data, such as {missing[0]}")
        return [by_name[name] for name in names]

    folds = {
        int(fold.name[5:]): Fold(listed(fold / "train.json"), listed(fold / "val.json"))
        for fold in folder.glob("fold_*")
        if fold.name[5:].isdigit()
    }
    if not folds:
        raise GraderError(f"{folder}: no fold_0/train.json and val.json")
    return dict(sorted(folds.items()))
