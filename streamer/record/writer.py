"""Write one procedure's record as it happens, so that a crash loses only what the disk has yet to take."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from streamer import sample as synthetic
from streamer.errors import GraderError
from streamer.model.loaded import Model
from streamer.model.unfamiliar import UNFAMILIAR, UnfamiliarStretches
from streamer.picture.preprocess import Sample
from streamer.pixels import Pixels
from streamer.reports.publish import OUTPUT_FILES, publish
from streamer.reports.report import Report
from streamer.settings import Settings
from streamer.shown import ShownGrade

from .disk import OpenFiles
from .log import FRAMES, HEADER, Facts, format_row
from .pictures import PICTURES, format_picture

SYNC_EVERY_S = 0.5


@dataclass(frozen=True)
class Reading:
    """One analysed frame, as it is graded."""

    source: str
    time_s: float
    state: str  # "readable", or why not
    grade: int | None  # smoothed
    confidence: float | None  # that grade's smoothed probability
    probabilities: tuple[float, ...] | None  # this frame's own
    length_s: float | None  # the recording's, where it is known
    picture: Pixels | None = field(default=None, repr=False, compare=False)  # squashed to a square, for a preview
    unfamiliar: bool = False  # the last second is unlike the model's training data


def holds_a_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in OUTPUT_FILES)


def refuse_to_overwrite(folder: Path, settings: Settings) -> None:
    if holds_a_run(folder) and not settings.overwrite:
        raise GraderError(f"{folder}: it holds an earlier run; choose another --out, or add --overwrite")


class Run:
    """Touches nothing on disk before its first frame."""

    def __init__(
        self, folder: Path, source: str, model: Model, settings: Settings, length_s: float | None = None
    ) -> None:
        rule = settings.rule or model.bundle.rule
        self.folder, self._settings, self._length_s = folder, settings, length_s
        self._unfamiliar = UnfamiliarStretches()
        self.facts = Facts(
            source=source,
            started=datetime.now().astimezone().isoformat(timespec="seconds"),
            synthetic=source == synthetic.NAME,
            model=model.summary(),
            fps=settings.fps,
            rule=asdict(rule),
            unfamiliar_stretches=self._unfamiliar.found,
        )
        self._shown, self._seen = ShownGrade(rule), model.bundle.preparation.crop
        self._files: OpenFiles | None = None
        self._began, self._synced = time.perf_counter(), 0.0
        self._analysed = 0
        self._latencies: Counter[float] = Counter()  # by milliseconds to two digits, so it stays small

    def add(self, sample: Sample, received: float | None = None) -> Reading:
        """Smooth and log a frame. `received` is a live frame's arrival, by `time.perf_counter`."""
        grade = confidence = own = None
        time_s, unfamiliar = round(sample.time_s, 3), False
        if sample.probabilities is not None:
            rounded = sample.probabilities.astype(float).round(4)  # as logged, so that a rescore smooths alike
            grade, probability = self._shown(time_s, rounded)
            confidence, own = round(probability, 4), tuple(rounded.tolist())
            self.facts.soft += sample.soft
            if sample.twins:
                self.facts.twinned, self.facts.twins = self.facts.twinned + 1, list(sample.twins)
            self.facts.unfamiliar += sample.unfamiliarity > UNFAMILIAR
            unfamiliar = self._unfamiliar.add(time_s, sample.unfamiliarity)
        elif sample.state == "gap":
            self._shown.reset()
        if received is not None:
            self._latencies[float(f"{1000 * (time.perf_counter() - received):.2g}")] += 1
        self._analysed += sample.state != "gap"
        try:
            files = self._files or self._open()
            files.write(FRAMES, format_row(sample.time_s, sample.state, own, grade))
            if sample.picture is not None and sample.heat is not None:
                files.write(PICTURES, format_picture(sample.time_s, sample.picture, sample.heat, self._seen))
            if time.perf_counter() - self._synced > SYNC_EVERY_S and not files.flushing:
                self._sync(files)
        except OSError as error:
            raise self._unwritable(error) from error
        return Reading(
            self.facts.source, time_s, sample.state, grade, confidence, own, self._length_s, sample.square, unfamiliar
        )

    def finish(self) -> Report:
        self.facts.finished = True
        try:
            with closing(self._files or self._open()) as files:
                self._sync(files)
                files.wait()
            return publish(self.folder)
        except OSError as error:
            raise self._unwritable(error) from error

    def close(self) -> None:
        if self._files:
            self._files.close()

    def _unwritable(self, error: OSError) -> GraderError:
        kept = "; --rescore makes a report of what was logged" if self._files else ""
        return GraderError(f"{self.folder}: can't write there ({error.strerror}){kept}")

    def _open(self) -> OpenFiles:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in OUTPUT_FILES if self._settings.overwrite else ():
            (self.folder / name).unlink(missing_ok=True)
        self._files = OpenFiles(self.folder, (FRAMES, PICTURES) if self._settings.pictures else (FRAMES,))
        self._files.write(FRAMES, HEADER + "\n")
        return self._files

    def _sync(self, files: OpenFiles) -> None:
        self._synced = time.perf_counter()
        wall_s = self._synced - self._began
        self.facts.performance.update(
            wall_s=round(wall_s, 3),
            decoded_fps=round(self.facts.decoded / wall_s, 2),
            analysed_fps=round(self._analysed / wall_s, 2),
        )
        if self._latencies:
            values, counts = zip(*self._latencies.items(), strict=True)
            ranks = np.percentile(values, [50, 95, 99, 100], weights=counts, method="inverted_cdf")
            self.facts.performance["latency_ms"] = dict(zip(("p50", "p95", "p99", "max"), ranks.tolist(), strict=True))
        files.start_flush(self.facts)
