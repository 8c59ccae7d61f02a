"""Graded stills in the layouts that people have: LIMUC, HyperKvasir, a folder per grade, or a CSV."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from streamer.archive.jobs import recordings_below
from streamer.errors import GraderError
from streamer.files import read_json, sha256
from streamer.grades import parse_grade
from streamer.sources.stills import is_still, read_still, stills_below
from streamer.tables import read_table

T = TypeVar("T")


@dataclass(frozen=True)
class Still:
    path: Path
    grade: float  # 1.5 is "1-2"
    patient: str | None = None


@dataclass(frozen=True)
class Fold:
    train: list[Still]
    validation: list[Still]


@dataclass
class Data:
    name: str
    stills: list[Still]  # for training and validation
    test: list[Still] = field(default_factory=list)
    folds: dict[int, Fold] = field(default_factory=dict)  # those that came with the data
    note: str = ""  # what a reader of any figure must know
    strays: list[Path] = field(default_factory=list)  # videos that lie in no folder named for a grade

    def in_folds(self, folds: Iterable[int | str]) -> list[Still]:
        """The stills that those folds hold out, fold by fold."""
        return [still for k in folds for still in self.folds[int(k)].validation]


def group_of(still: Still) -> str:
    """What a split keeps together: a patient or, without ids, the copies of a file."""
    return still.patient or sha256(still.path)


def evenly(items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: 1 + max(len(items) - 1, 0) // most]


def load_data(path: Path, fold_lists: Path | None = None, videos: bool = False) -> Data:
    """With `videos`, a folder per grade may hold recordings too, as a table always may."""
    if path.is_file():
        data = _table(path)
    elif (path / "train_and_validation_sets").is_dir():
        test = _grade_folders(path / "test_set") if (path / "test_set").is_dir() else []
        data = Data("LIMUC", _grade_folders(path / "train_and_validation_sets"), test)
    elif split := next(iter(sorted(path.glob("**/5_fold_split.csv"))), None):
        data = _hyperkvasir(path, split)
    else:
        data = _with_videos(path) if videos else Data(path.resolve().name, _grade_folders(path))
    if fold_lists is None and data.name == "LIMUC":
        fold_lists = next((found.parents[1] for found in sorted(path.glob("**/fold_0/val.json"))), None)
    if fold_lists:
        data.folds = _listed_folds(fold_lists, data.stills)
    return data


def check_readable(
    stills: list[Still], read: Callable[[Still], object] = lambda still: read_still(still.path), what: str = "images"
) -> None:
    """Name every unreadable file at once, before hours are spent."""

    def fault(still: Still) -> str | None:
        try:
            read(still)
        except GraderError as error:
            return str(error)
        return None

    with ThreadPoolExecutor() as pool:
        if faults := [found for found in pool.map(fault, stills) if found]:
            raise GraderError(f"{len(faults)} of {len(stills)} {what} can't be read:\n" + "\n".join(faults))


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
        stills.append(Still(path, grade, patient and _patient(patient)))
    if not stills:
        raise GraderError(f"{root}: no images in folders named for a grade")
    return stills


def _patient(text: str) -> str:
    """One spelling for ids that a spreadsheet may have changed: 007, 7 and 7.0 are one patient."""
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", text)
    return str(int(number[1])) if number else " ".join(text.casefold().split())


def _table(path: Path) -> Data:
    rows = read_table(path, ("file", "grade"), ("patient", "fold"))
    stills: dict[Path, Still] = {}
    held_out: dict[Still, int] = {}
    with_ids = any(row.cells.get("patient") for row in rows)
    for row in rows:
        if with_ids and not row.cells["patient"]:
            raise row.error("the patient is empty, so this still can't be kept apart from the same patient's others")
        still = Still(row.path(), row.grade(), _patient(row.cells["patient"]) if with_ids else None)
        first = stills.setdefault(still.path.resolve(), still)
        if (first.grade, first.patient) != (still.grade, still.patient):
            raise row.error(f"{row.file()} is listed before with another grade or patient")
        if "fold" in row.cells:
            if not (number := re.fullmatch(r"(\d+)(?:[.,]0+)?", row.cells["fold"])):
                raise row.error(f"the fold must be a whole number, not {row.cells['fold']!r}")
            held_out[first] = int(number[1])
    return Data(path.name, list(stills.values()), folds=_partition(held_out))


def _hyperkvasir(root: Path, split: Path) -> Data:
    paths = {path.name: path for path in stills_below(root) if "segmented-images" not in path.parts}
    held_out = {}
    for row in read_table(split, ("file", "class", "fold")):
        name = row.cells["class"]
        grade = 0.0 if name in ("polyp", "polyps") else parse_grade(name.removeprefix("ulcerative-colitis-"))
        if grade is not None and row.file() in paths:
            held_out[Still(paths[row.file()], grade)] = int(row.cells["fold"])
    if not held_out:
        raise GraderError(f"{root}: none of the colitis or polyp images in {split.name} is here")
    note = "MES 0 is a proxy (the mucosa in polyp frames), and without patient ids the figures are optimistic."
    return Data("HyperKvasir", list(held_out), folds=_partition(held_out), note=note)


def _partition(held_out: dict[Still, int]) -> dict[int, Fold]:
    return {
        k: Fold(
            [still for still, at in held_out.items() if at != k], [still for still, at in held_out.items() if at == k]
        )
        for k in sorted(set(held_out.values()))
    }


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
