"""HyperKvasir and GastroVision: a folder for each class, of which a few show a colon that can be graded."""

import csv
import math
import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from streamer.errors import GraderError
from streamer.files import files_below
from streamer.grades import parse_grade
from streamer.sources.stills import SUFFIXES
from streamer.states import READABLE
from streamer.tables import read_table

from .stills import Data, Still, partition

FOLDS = 5  # as HyperKvasir has; a still that no list names gets one of as many, by its name
NOTE = "MES 0 is normal mucosa that no one read for colitis, and without patient ids the figures are optimistic."
_FOLD_LISTS = ("5_fold_split.csv", "folds.csv")
_MODEL_LABELS = Path(__file__).with_name("model_labels.csv")
# A class's kind, grade, state and weight. Soft video frames weigh little: they teach that mild colitis is healthy.
_CLASSES = {
    "normal-mucosa": ("normal", 0.0, READABLE, 1.0),
    "normal-mucosa-and-vascular-pattern-in-the-large-bowel": ("normal", 0.0, READABLE, 1.0),
    "cecum": ("normal", 0.0, READABLE, 0.6),
    "bbps-2-3": ("normal", 0.0, READABLE, 0.25),
    "polyps": ("polyp", 0.0, READABLE, 0.3),
    "polyp": ("polyp", 0.0, READABLE, 0.3),
    "colon-polyps": ("polyp", 0.0, READABLE, 0.3),
    "impacted-stool": ("poor preparation", 0.0, READABLE, 0.25),
    "bbps-0-1": ("poor preparation", 0.0, "stool", 1.0),
    "dyed-lifted-polyps": ("dye", math.nan, "dye", 1.0),
    "dyed-resection-margins": ("dye", math.nan, "dye", 1.0),
}


def read_published(root: Path) -> Data | None:
    """All such stills below the folder, or None if it has no class with a grade.

    A folder without a list of folds, beside some that have one, is left out: it is a sample to check on.
    """
    images = [path for path in files_below(root, SUFFIXES) if "segmented-images" not in path.parts]
    found = [still for path in images if (still := _by_class(path))]
    if not any(still.state == READABLE for still in found) or _in_grade_folders(root, found):
        return None
    lists = [path for path in files_below(root, {".csv"}) if path.name in _FOLD_LISTS]
    folds = {
        Path(row.file()).name: int(row.cells["fold"]) for path in lists for row in read_table(path, ("file", "fold"))
    }
    with _MODEL_LABELS.open(newline="") as file:
        labels = dict(csv.reader(file))
    kept: dict[str, Still] = {}
    for still in found:
        name = still.path.name
        if _is_sample(still.path, lists, folds) or labels.get(name) == "bleeding":  # a bleeding polyp is no MES 0
            continue
        if name in labels:
            still = replace(still, grade=math.nan, state=labels[name], kind="")
        key = name if name in folds else os.fspath(still.path)  # both sets have some of the same stills
        kept.setdefault(key, replace(still, fold=folds.get(name, fold_by_name(name))))
    stills = [still for still in kept.values() if still.state == READABLE]
    unreadable = [still for still in kept.values() if still.state != READABLE]
    return Data(_name(stills), stills, folds=partition(stills), note=NOTE, unreadable=unreadable)


def read_photographs(folder: Path) -> list[Still]:
    """Pictures of anything but the bowel."""
    if not (paths := files_below(folder, SUFFIXES)):
        raise GraderError(f"{folder}: no photographs below it ({', '.join(sorted(SUFFIXES))})")
    return [Still(path, math.nan, state="not_endoscope", fold=fold_by_name(path.name)) for path in paths]


def fold_by_name(name: str) -> int:
    return zlib.crc32(os.fsencode(name)) % FOLDS


def _class_name(path: Path) -> str:
    return re.sub(r"[\s_]+", "-", path.parent.name.strip().casefold())


def _by_class(path: Path) -> Still | None:
    name = _class_name(path)
    if name.startswith("ulcerative-colitis-") and (grade := parse_grade(name[19:])) is not None:
        return Still(path, grade, kind="colitis")
    if name not in _CLASSES:
        return None
    kind, grade, state, weight = _CLASSES[name]
    return Still(path, grade, None, state, kind, weight)


def _in_grade_folders(root: Path, stills: Sequence[Still]) -> bool:
    """As in `2/cecum/a.png`, whose grade is 2."""
    return any(parse_grade(still.path.relative_to(root).parts[0]) is not None for still in stills)


def _is_sample(path: Path, lists: Sequence[Path], folds: dict[str, int]) -> bool:
    """Published stills are named by a UUID."""
    return bool(lists) and path.name not in folds and not re.fullmatch(r"[\w-]{20,}", path.stem)


def _name(stills: Sequence[Still]) -> str:
    classes = {_class_name(still.path) for still in stills}
    gastrovision = {name for name in classes if name.startswith(("normal-mucosa", "colon-polyps"))}
    hyperkvasir = not gastrovision or classes - gastrovision - {"polyps", "cecum"}  # both have those
    return " and ".join(["HyperKvasir"] * bool(hyperkvasir) + ["GastroVision"] * bool(gastrovision))
