"""The files of a run's folder, and what happens to them when another run takes it."""

import shutil
from itertools import count
from pathlib import Path

from streamer.errors import GraderError

from .log import FRAMES
from .metadata import METADATA
from .pictures import PICTURES
from .review import REVIEW, REVIEWS

REPORT, PAGE, FHIR, ANNOTATED = "report.json", "report.html", "report.fhir.json", "annotated.mp4"
RECORD_FILES = (FRAMES, METADATA, PICTURES)
REVIEW_FILES = (REVIEW, REVIEWS)
OUTPUT_FILES = (REPORT, PAGE, FHIR, ANNOTATED, *RECORD_FILES, *REVIEW_FILES)


def holds_a_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in OUTPUT_FILES)


def refuse_to_overwrite(folder: Path, overwrite: bool) -> None:
    if holds_a_run(folder) and not overwrite:
        raise GraderError(f"{folder}: it holds an earlier run; choose another --out, or add --overwrite")


def clear(folder: Path) -> Path | None:
    """Make way for a new run. One that a reader has worked on is moved to a folder within, which is returned."""
    kept = None
    if any((folder / name).exists() for name in REVIEW_FILES):
        kept = next(path for n in count(1) if not (path := folder / f"replaced-{n}").exists())
        copy_files(folder, kept, OUTPUT_FILES)  # whole before anything goes, so a kill parts no review from its run
    earlier = (path for pattern in ("report.[0-9]*.*", "run.[0-9]*.json") for path in folder.glob(pattern))
    for path in [*(folder / name for name in (*REVIEW_FILES, *OUTPUT_FILES)), *earlier]:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    return kept


def copy_files(source: Path, target: Path, names: tuple[str, ...]) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in names:
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name, dirs_exist_ok=True)
        elif (source / name).exists():
            shutil.copyfile(source / name, target / name)
