"""A reader's review of a run. It lies beside the model's result and never changes it."""

from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from streamer.errors import GraderError
from streamer.files import read_json, write_json
from streamer.grades import GRADES
from streamer.procedure.rule import Rule, Verdict
from streamer.reports.report import Report
from streamer.reports.verdicts import readable_frames, verdict_of

from .log import Log

REVIEW = "review.json"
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

    @classmethod
    def load(cls, folder: Path) -> "Review | None":
        if not (folder / REVIEW).exists():
            return None
        fields = read_json(folder / REVIEW)
        try:
            fields.pop("result", None)
            return cls(**fields | {key: [Span(**span) for span in fields[key]] for key in ("segments", "exclusions")})
        except (AttributeError, KeyError, TypeError) as error:
            raise GraderError(f"{folder / REVIEW}: not a review ({error!r})") from error

    def save(self, folder: Path, log: Log, report: Report) -> None:
        write_json(folder / REVIEW, asdict(self) | {"result": self.result(log, report)})

    def included(self, times: np.ndarray) -> np.ndarray:
        return ~_within(self.exclusions, times)

    def verdict(self, log: Log, report: Report, spans: list[Span] | None = None) -> Verdict | None:
        """The model's verdict without the excluded stretches, on the whole procedure or on some spans."""
        within = self.included(log.times) & (True if spans is None else _within(spans, log.times))
        return verdict_of(readable_frames(log, within), 0, Rule(**report.rule))

    def result(self, log: Log, report: Report) -> dict[str, Any]:
        segments = {}
        for name in SEGMENTS:
            if spans := [span for span in self.segments if span.label == name]:
                model = (verdict := self.verdict(log, report, spans)) and verdict.mes
                reader = max((span.mes for span in spans if span.mes is not None), default=None)
                segments[name] = {"model_mes": model, "reader_mes": reader, "mes": model if reader is None else reader}
        verdict = self.verdict(log, report) if report.mes is not None else None
        after_exclusions = verdict and verdict.mes
        return {
            "model_mes": report.mes,
            "mes_after_exclusions": after_exclusions,
            "mes": after_exclusions if self.mes is None else self.mes,
            "segments": segments,
            "mmes": modified_mayo([segment["mes"] for segment in segments.values()], self.extent_dm),
        }


def _within(spans: list[Span], times: np.ndarray) -> np.ndarray:
    return np.logical_or.reduce([np.zeros(len(times), bool), *(span.holds(times) for span in spans)])


def modified_mayo(grades: list[Any], extent_dm: float | None) -> float | None:
    """Lobatón's score: the segments' sum, times the extent, over the number of inflamed segments."""
    if extent_dm is None or not grades or None in grades:
        return None
    inflamed = sum(grade > 0 for grade in grades)
    return round(sum(grades) * extent_dm / inflamed, 2) if inflamed else 0.0
