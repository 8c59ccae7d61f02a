"""A reader's review of a run. It lies beside the model's result and never changes it."""

import math
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from streamer.errors import GraderError
from streamer.files import read_json, write_json
from streamer.grades import GRADES

REVIEW, REVIEWS = "review.json", "reviews"
SEGMENTS = ("rectum", "sigmoid", "descending", "transverse", "ascending")
MAX_NOTE = 5000


@dataclass(frozen=True)
class Span:
    start_s: float
    end_s: float
    label: str  # a segment's name, or why a stretch is excluded
    mes: int | None = None  # the reader's grade of a segment

    def __post_init__(self) -> None:
        if not 0 <= self.start_s < self.end_s < 10**6:
            raise GraderError(f"{self.label}: the start ({self.start_s:g} s) must be before the end ({self.end_s:g} s)")

    def without(self, other: "Span") -> list["Span"]:
        parts = ((self.start_s, min(self.end_s, other.start_s)), (max(self.start_s, other.end_s), self.end_s))
        return [Span(start_s, end_s, self.label, self.mes) for start_s, end_s in parts if start_s < end_s]

    def holds(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.start_s) & (times < self.end_s)


@dataclass(frozen=True, kw_only=True)
class Review:
    format_version: int = 1
    reader: str = ""
    mes: int | None = None  # the reader's grade of the procedure
    not_evaluable: bool = False
    note: str = ""
    extent_dm: float | None = None
    segments: list[Span] = field(default_factory=list)  # one may be seen twice, going in and coming out
    exclusions: list[Span] = field(default_factory=list)
    saved: str = ""

    def __post_init__(self) -> None:
        if self.format_version != 1:
            raise GraderError(f"review format {self.format_version} is from a later release")
        if any(grade not in (None, *GRADES) for grade in (self.mes, *(span.mes for span in self.segments))):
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

    @classmethod
    def load(cls, folder: Path) -> "Review | None":
        return cls.read(folder / REVIEW) if (folder / REVIEW).exists() else None

    @classmethod
    def read(cls, path: Path) -> "Review":
        fields = read_json(path)
        try:
            fields.pop("result", None)
            return cls(**fields | {key: [Span(**span) for span in fields[key]] for key in ("segments", "exclusions")})
        except (AttributeError, KeyError, TypeError) as error:
            raise GraderError(f"{path}: not a review ({error!r})") from error

    def save(self, folder: Path, result: dict[str, Any]) -> None:
        write_json(folder / REVIEW, asdict(self) | {"result": result})

    def included(self, times: np.ndarray) -> np.ndarray:
        return ~within_spans(self.exclusions, times)


def latest_reviews(folder: Path) -> list[Review]:
    """Each reader's latest save, in the order in which they first saved."""
    return list(filter(None, [Review.load(folder)]))


def within_spans(spans: list[Span], times: np.ndarray) -> np.ndarray:
    return np.logical_or.reduce([np.zeros(len(times), bool), *(span.holds(times) for span in spans)])
