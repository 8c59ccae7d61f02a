"""Readers' reviews of a run. They lie beside the model's result and never change it.

`reviews/` holds every save, numbered in order, and no file there is ever replaced. `review.json` repeats the one that
gives the final grade.
"""

import math
import re
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from streamer.errors import GraderError
from streamer.files import read_json, write_bytes, write_json
from streamer.grades import GRADES
from streamer.tables import name_key

REVIEW, REVIEWS = "review.json", "reviews"
SEGMENTS = ("rectum", "sigmoid", "descending", "transverse", "ascending")
MAX_NOTE = 5000


@dataclass(frozen=True)
class Span:
    """A stretch of a recording that a reader marked."""

    start_s: float
    end_s: float
    label: str  # a segment's name, or why a stretch is excluded
    mes: int | None = None  # the reader's grade of a segment

    def __post_init__(self) -> None:
        if not 0 <= self.start_s < self.end_s < 10**6:
            raise GraderError(f"{self.label}: the start ({self.start_s:g} s) must be before the end ({self.end_s:g} s)")

    def holds(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.start_s) & (times < self.end_s)


@dataclass(frozen=True)
class GradedView:
    """A reader's grade of one kept picture."""

    time_s: float
    mes: int


@dataclass(frozen=True, kw_only=True)
class Review:
    """One save of one reader."""

    format_version: int = 1
    reader: str = ""
    mes: int | None = None  # the reader's grade of the procedure
    not_evaluable: bool = False
    note: str = ""
    extent_dm: float | None = None
    segments: list[Span] = field(default_factory=list)  # one may be seen twice, going in and coming out
    exclusions: list[Span] = field(default_factory=list)
    views: list[GradedView] = field(default_factory=list)
    blind: bool = False  # saved before the reader was shown any other grade
    saved: str = ""
    result: dict[str, Any] | None = field(default=None, compare=False)  # what it made of the run's, when it was saved

    def __post_init__(self) -> None:
        if self.format_version != 1:
            raise GraderError(f"review format {self.format_version} is from a later release")
        grades = (self.mes, *(span.mes for span in self.segments), *(view.mes for view in self.views))
        if any(grade not in (None, *GRADES) for grade in grades):
            raise GraderError("a reader's grade must be 0, 1, 2 or 3")
        if self.extent_dm is not None and not 0 <= self.extent_dm <= 20:
            raise GraderError(f"the extent must be from 0 to 20 decimetres, not {self.extent_dm:g}")
        if max(map(len, (self.note, self.reader, *(span.label for span in self.exclusions)))) > MAX_NOTE:
            raise GraderError(f"a note may have at most {MAX_NOTE} characters")
        if unknown := [span.label for span in self.segments if span.label not in SEGMENTS]:
            raise GraderError(f"{unknown[0]!r} is not a segment; choose from {', '.join(SEGMENTS)}")
        for before, after in pairwise(sorted(self.segments, key=lambda span: span.start_s)):
            if after.start_s < before.end_s:
                raise GraderError(f"the {before.label} and {after.label} segments overlap")

    @property
    def grade(self) -> float | None:
        """The procedure's, never below a segment's. NaN for "not evaluable", and None where the reader gave none."""
        grades = [grade for grade in (self.mes, *(span.mes for span in self.segments)) if grade is not None]
        return math.nan if self.not_evaluable else None if self.mes is None else max(grades)

    def is_by(self, reader: str) -> bool:
        return name_key(self.reader) == name_key(reader)

    @classmethod
    def load(cls, folder: Path) -> "Review | None":
        """The one in `review.json`."""
        return cls.read(folder / REVIEW) if (folder / REVIEW).exists() else None

    @classmethod
    def read(cls, path: Path) -> "Review":
        fields = read_json(path)
        try:
            spans = {key: [Span(**span) for span in fields[key]] for key in ("segments", "exclusions")}
            return cls(**fields | spans | {"views": [GradedView(**view) for view in fields.get("views", [])]})
        except (AttributeError, KeyError, TypeError) as error:
            raise GraderError(f"{path}: not a review ({error!r})") from error
        except GraderError as error:
            raise GraderError(f"{path}: {error}") from error

    def included(self, times: np.ndarray) -> np.ndarray:
        return ~within_spans(self.exclusions, times)


def all_reviews(folder: Path) -> list[Review]:
    """Every save, oldest first. A `review.json` that repeats none of them is a save too."""
    shown = Review.load(folder)  # first: a save that comes in between reaches the store before it is shown
    stored = [Review.read(path) for path in stored_saves(folder)]
    return [*stored, shown] if shown and shown not in stored else stored


def latest_reviews(folder: Path) -> list[Review]:
    """Each reader's latest save, in the order in which they first saved."""
    return list({name_key(review.reader): review for review in all_reviews(folder)}.values())


def stored_saves(folder: Path) -> list[Path]:
    paths = (folder / REVIEWS).iterdir() if (folder / REVIEWS).is_dir() else ()
    return sorted((path for path in paths if is_a_save(path.name)), key=lambda path: int(path.stem))


def is_a_save(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,9}\.json", name))


def saving(folder: Path) -> FileLock:
    """Held to add a review. It is not the folder's own lock, which a room holds all day."""
    return FileLock(folder / ".lock-reviews")


def add_review(folder: Path, review: Review) -> None:
    """The caller holds `saving`. A `review.json` that is a save's only copy goes into the store first, as it is."""
    (folder / REVIEWS).mkdir(exist_ok=True)
    if len(all_reviews(folder)) > len(stored_saves(folder)):
        write_bytes(_next_save(folder), (folder / REVIEW).read_bytes())
    write_json(_next_save(folder), asdict(review))


def show_review(folder: Path, review: Review) -> None:
    """Repeat a save in `review.json`, unless that file is a save's only copy."""
    if len(all_reviews(folder)) == len(stored_saves(folder)):
        write_json(folder / REVIEW, asdict(review))


def _next_save(folder: Path) -> Path:
    return folder / REVIEWS / f"{max((int(path.stem) for path in stored_saves(folder)), default=0) + 1:04}.json"


def within_spans(spans: list[Span], times: np.ndarray) -> np.ndarray:
    return np.logical_or.reduce([np.zeros(len(times), bool), *(span.holds(times) for span in spans)])
