"""A run's record: `frames.csv` and `run.json`. Every report is a function of these two."""

import array
import math
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from streamer.errors import GraderError
from streamer.files import read_json
from streamer.gate import READABLE

FRAMES, FACTS = "frames.csv", "run.json"
HEADER = "time_s,state,p0,p1,p2,p3,grade"


@dataclass
class Facts:
    """What the frames' rows can't say."""

    format_version: int = 1
    source: str = "unknown"
    started: str = ""
    synthetic: bool = False
    live: bool = False
    model: dict[str, Any] = field(default_factory=dict)
    fps: float | None = None
    rule: dict[str, Any] = field(default_factory=dict)
    rescored_rule: dict[str, Any] | None = None  # replaces `rule`, under which the rows were smoothed
    finished: bool = False
    end_s: float = 0.0
    decoded: int = 0
    dropped: int = 0
    damaged: int = 0
    soft: int = 0  # readable frames
    unfamiliar: int = 0
    unfamiliar_stretches: list[list[float]] = field(default_factory=list)
    twinned: int = 0  # readable frames beside a second moving picture
    twins: list[str] = field(default_factory=list)  # the last one's crop, and that picture's
    problems: list[str] = field(default_factory=list)
    performance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "Facts":
        try:
            facts = cls(**read_json(folder / FACTS)) if (folder / FACTS).exists() else cls()
        except TypeError as error:
            raise GraderError(f"{folder / FACTS}: not a run's record, or from a later release ({error})") from error
        if facts.format_version != 1:
            raise GraderError(f"{folder / FACTS}: format {facts.format_version} is from a later release")
        for rule in filter(None, (facts.rule, facts.rescored_rule)):
            for name in ("linger_s", "sightings", "bridge_s", "context_s"):
                rule.setdefault(name, 0.0)  # a run that was stored without it keeps the grades that it was given
        return facts


def format_row(time_s: float, state: str, probabilities: tuple[float, ...] | None, grade: int | None) -> str:
    cells = ",,,," if probabilities is None else ",".join([*(f"{p:.4f}" for p in probabilities), str(grade)])
    return f"{time_s:.3f},{state},{cells}\n"


@dataclass
class Log:
    times: np.ndarray
    states: np.ndarray  # of str
    probabilities: np.ndarray  # N x 4, zero where unreadable
    grades: np.ndarray  # -1 where unreadable
    end_s: float = 0.0
    torn: bool = False  # it ends in something that is no row

    @property
    def readable(self) -> np.ndarray:
        return self.states == READABLE

    @cached_property
    def interval_s(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0

    @cached_property
    def duration_s(self) -> float:
        if not len(self.times):
            return self.end_s
        return self.end_s if self.end_s > self.times[-1] else float(self.times[-1]) + self.interval_s

    @cached_property
    def spans(self) -> np.ndarray:
        """How long each row holds. A frame before a hole in the log holds for one interval, not for the hole."""
        until_next = np.diff(self.times, append=self.duration_s)
        hole = (until_next > max(1.0, 1.5 * self.interval_s) + 1e-6) & (self.states != "gap")
        return np.where(hole, self.interval_s, until_next)

    def stretches(self) -> list[tuple[float, float, str, int]]:
        """Start, end, state and grade of each run of equal rows, and of each hole."""
        if not len(self.times):
            return []
        ends = self.times + self.spans
        hole_after = np.append(self.times[1:], self.duration_s) - ends > 1e-6
        changes = (self.states[1:] != self.states[:-1]) | (self.grades[1:] != self.grades[:-1]) | hole_after[:-1]
        firsts = [0, *(np.flatnonzero(changes) + 1).tolist()]
        found = []
        for first, after in zip(firsts, [*firsts[1:], len(ends)], strict=True):
            found.append(
                (float(self.times[first]), float(ends[after - 1]), self.states[first], int(self.grades[first]))
            )
            if hole_after[after - 1]:
                found.append(
                    (found[-1][1], float(self.times[after]) if after < len(ends) else self.duration_s, "gap", -1)
                )
        return found


def read_log(folder: Path, end_s: float = 0.0) -> Log:
    """A crash may tear the last line, and a power cut may fill it with zeros. Damage before that is an error."""
    path = folder / FRAMES
    if not path.is_file():
        raise GraderError(f"{folder}: it has no {FRAMES}")
    numbers, states, fault = array.array("d"), [], None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if file.readline().strip().split(",")[:7] != HEADER.split(","):
            raise GraderError(f"{path}: not a frame log; its first line must be {HEADER}")
        for number, line in enumerate(file, 2):
            if not line.strip():
                continue
            if fault:
                raise GraderError(f"{path}, line {fault}: not a row of the frame log, or its time does not rise")
            row = _parse(line)
            if row is None or (numbers and row[1][0] <= numbers[-6]):
                fault = number
                continue
            states.append(row[0])
            numbers.extend(row[1])
    table = np.frombuffer(numbers).reshape(-1, 6)
    return Log(table[:, 0], np.array(states, object), table[:, 1:5], table[:, 5].astype(np.int8), end_s, bool(fault))


def _parse(line: str) -> tuple[str, list[float]] | None:
    try:
        time, state, p0, p1, p2, p3, grade = line.strip().split(",")[:7]
        values = [float(time), *(map(float, (p0, p1, p2, p3, grade)) if state == READABLE else (0, 0, 0, 0, -1))]
    except ValueError:
        return None
    graded = abs(sum(values[1:5]) - 1) < 0.02 and min(values[1:5]) >= 0 and values[5] in (0, 1, 2, 3)
    valid = 0 <= values[0] < math.inf and (graded if state == READABLE else bool(state))
    return (sys.intern(state), values) if valid else None
