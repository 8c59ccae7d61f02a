"""`frames.csv`: a row for each analysed frame."""

import array
import math
import sys
from pathlib import Path

import numpy as np

from streamer.errors import GraderError
from streamer.procedure.timeline import Timeline
from streamer.states import READABLE

FRAMES = "frames.csv"
HEADER = "time_s,state,p0,p1,p2,p3,grade"


def format_row(time_s: float, state: str, probabilities: tuple[float, ...] | None, grade: int | None) -> str:
    cells = ",,,," if probabilities is None else ",".join([*(f"{p:.4f}" for p in probabilities), str(grade)])
    return f"{time_s:.3f},{state},{cells}\n"


def read_log(folder: Path, end_s: float = 0.0) -> Timeline:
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
    return Timeline(
        table[:, 0], np.array(states, object), table[:, 1:5], table[:, 5].astype(np.int8), end_s, bool(fault)
    )


def _parse(line: str) -> tuple[str, list[float]] | None:
    try:
        time, state, p0, p1, p2, p3, grade = line.strip().split(",")[:7]
        values = [float(time), *(map(float, (p0, p1, p2, p3, grade)) if state == READABLE else (0, 0, 0, 0, -1))]
    except ValueError:
        return None
    graded = abs(sum(values[1:5]) - 1) < 0.02 and min(values[1:5]) >= 0 and values[5] in (0, 1, 2, 3)
    valid = 0 <= values[0] < math.inf and (graded if state == READABLE else bool(state))
    return (sys.intern(state), values) if valid else None
