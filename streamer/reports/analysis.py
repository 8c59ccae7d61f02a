"""A report as a program or a notebook gets it: with its frames."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamer.procedure.timeline import Timeline
from streamer.record.log import HEADER
from streamer.record.writer import Reading

from .page import templates
from .report import Report
from .run import StoredRun


class Embeddings:
    """The mean of a recording's readable frames. Each frame's own is in its `Reading`."""

    def __init__(self) -> None:
        self._total: Any = 0.0
        self._count = 0

    def add(self, reading: Reading) -> None:
        if reading.embedding is not None:
            self._total, self._count = self._total + reading.embedding.astype(float), self._count + 1

    def mean(self) -> np.ndarray | None:
        return (self._total / self._count).astype(np.float32) if self._count else None


class Analysis(Report):
    """Its fields are the report's alone, so it compares and converts as one."""

    embedding: np.ndarray | None = None  # the mean over the readable frames
    _timeline: Timeline

    def with_frames(self, folder: Path, embeddings: Embeddings) -> Self:
        self._timeline, self.embedding = StoredRun(folder).timeline, embeddings.mean()
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and asdict(self) == asdict(other)

    @property
    def table(self) -> dict[str, np.ndarray]:
        """`frames.csv` by column, as `pandas.DataFrame` takes it. An unreadable frame's numbers are NaN."""
        timeline = self._timeline
        numbers = np.where(timeline.readable[:, None], np.c_[timeline.probabilities, timeline.grades], np.nan)
        return {
            "time_s": timeline.times,
            "state": timeline.states,
            **dict(zip(HEADER.split(",")[2:], numbers.T, strict=True)),
        }

    def _repr_html_(self) -> str:
        """The headline and the timeline, for a notebook."""
        return templates().get_template("notebook.html").render(report=self, stretches=self._timeline.stretches())
