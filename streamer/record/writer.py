"""Write one run's record as it happens, so that a crash loses only what the disk has yet to take."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from streamer import sample
from streamer.errors import DiskError, GraderError
from streamer.frame import Frame
from streamer.model.loaded import Model
from streamer.picture.novelty import NewViews
from streamer.picture.views import VideoView
from streamer.pixels import Pixels
from streamer.procedure.severity import VIEW_S
from streamer.procedure.smoothing import ShownGrade
from streamer.procedure.timeline import MARKERS
from streamer.procedure.unfamiliar import UNFAMILIAR, UnfamiliarStretches
from streamer.settings import Settings

from .disk import OpenFiles
from .folder import clear
from .log import FRAMES, HEADER, format_row
from .metadata import RunMetadata
from .pictures import PICTURE_SIDE, PICTURES, format_picture

SYNC_EVERY_S = 0.5
_LOOK_AGAIN_S = 0.15  # for a new view: each frame at the default rate, and few more at any other


@dataclass(frozen=True)
class Reading:
    """One analysed frame, as it is graded."""

    source: str
    time_s: float
    state: str  # "readable", or why not
    grade: int | None = None  # smoothed
    confidence: float | None = None  # that grade's smoothed probability
    probabilities: tuple[float, ...] | None = None  # this frame's own
    length_s: float | None = None  # the recording's, where it is known
    picture: Pixels | None = field(default=None, repr=False, compare=False)  # squashed to a square, for a preview
    unfamiliar: bool = False  # the last second is unlike the model's training data
    procedure_grade: int | None = None  # of a live procedure, so far
    in_procedure: bool = True  # false between a feed's patients
    embedding: np.ndarray | None = field(default=None, repr=False, compare=False)  # the network's mean features


class RunWriter:
    """Touches nothing on disk before its first frame, and then replaces what the folder holds."""

    def __init__(
        self, folder: Path, source: str, model: Model, settings: Settings, length_s: float | None = None
    ) -> None:
        self.folder, self._keeps_pictures, self._length_s = folder, settings.pictures, length_s
        self.rule = settings.rule.applied_to(model.bundle.rule) if settings.rule else model.bundle.rule
        self.replaced: Path | None = None  # where an earlier, reviewed run was moved
        self._is_new_view, self._next_view_s = NewViews(), 0.0
        self._unfamiliar = UnfamiliarStretches()
        self.metadata = RunMetadata(
            source=source,
            started=datetime.now().astimezone().isoformat(timespec="seconds"),
            synthetic=source == sample.NAME,
            model=model.summary(),
            fps=settings.fps,
            crop=list(settings.crop) if settings.crop else None,
            split_s=settings.split_s,
            rule=asdict(self.rule),
            unfamiliar_stretches=self._unfamiliar.found,
        )
        self._shown, self._seen = ShownGrade(self.rule), model.bundle.preparation.crop
        self._files: OpenFiles | None = None
        self._began, self._synced = time.perf_counter(), -np.inf
        self._analysed, self._pictured = 0, (-1, -1)  # the second and the grade of the last picture that was kept
        self._latencies: Counter[float] = Counter()  # by milliseconds to two digits, so it stays small

    def add(self, frame: Frame) -> Reading:
        """Smooth and log a frame."""
        reading = self._smoothed(frame)
        if frame.received is not None:
            self._latencies[float(f"{1000 * (time.perf_counter() - frame.received):.2g}")] += 1
        self._analysed += frame.state not in MARKERS
        try:
            files = self._files or self._open()
            files.write(FRAMES, format_row(reading.time_s, frame.state, reading.probabilities, reading.grade))
            # One picture a second, and one more wherever the grade rises, so that every peak has one.
            if (
                frame.prediction
                and frame.view
                and self._keeps_pictures
                and (now := (int(frame.time_s), reading.grade or 0)) > self._pictured
            ):
                self._pictured, picture = now, frame.view.to_scale(PICTURE_SIDE)
                files.write(PICTURES, format_picture(reading.time_s, picture, frame.prediction.heat, self._seen))
            if time.perf_counter() - self._synced > SYNC_EVERY_S and not files.flushing:
                self._sync(files)
        except OSError as error:
            raise self.unwritable(error) from error
        return reading

    def finish(self) -> None:
        self.metadata.finished = True
        try:
            with closing(self._files or self._open()) as files:
                self._sync(files)
                files.wait()
        except OSError as error:
            raise self.unwritable(error) from error

    def close(self) -> None:
        if self._files:
            self._files.close()

    def unwritable(self, error: OSError) -> GraderError:
        kept = "; --rescore makes a report of what was logged" if self._files else ""
        return DiskError(f"{self.folder}: can't write there ({error.strerror}){kept}")

    def _smoothed(self, frame: Frame) -> Reading:
        metadata, time_s = self.metadata, round(frame.time_s, 3)
        if not (prediction := frame.prediction):
            if frame.state == "gap":
                self._shown.reset()
            return Reading(metadata.source, time_s, frame.state, length_s=self._length_s, picture=frame.square)
        own = prediction.probabilities.astype(float).round(4)  # as logged, so that a rescore smooths alike
        grade, confidence = self._shown(time_s, own)
        if isinstance(frame.view, VideoView) and frame.view.dual_view:
            metadata.dual_view_frames, metadata.dual_view_crops = (
                metadata.dual_view_frames + 1,
                list(frame.view.dual_view),
            )
        if frame.square is not None and time_s >= self._next_view_s:
            if new := self._is_new_view(frame.square):
                metadata.view_starts.append(time_s)
            self._next_view_s = time_s + (VIEW_S if new else _LOOK_AGAIN_S)
        metadata.unfamiliar += bool(prediction.unfamiliarity > UNFAMILIAR)
        unfamiliar = self._unfamiliar.add(time_s, prediction.unfamiliarity)
        graded = (grade, round(confidence, 4), tuple(own.tolist()))
        embedding = prediction.embedding if prediction.embedding.size else None
        return Reading(
            metadata.source, time_s, frame.state, *graded, self._length_s, frame.square, unfamiliar, embedding=embedding
        )

    def _open(self) -> OpenFiles:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.replaced = clear(self.folder)
        self._files = OpenFiles(self.folder, (FRAMES, PICTURES) if self._keeps_pictures else (FRAMES,))
        self._files.write(FRAMES, HEADER + "\n")
        return self._files

    def _sync(self, files: OpenFiles) -> None:
        self._synced = time.perf_counter()
        wall_s, performance = self._synced - self._began, self.metadata.performance
        performance.update(
            wall_s=round(wall_s, 3),
            decoded_fps=round(self.metadata.decoded / wall_s, 2),
            analysed_fps=round(self._analysed / wall_s, 2),
        )
        if self._latencies:
            values, counts = zip(*self._latencies.items(), strict=True)
            ranks = np.percentile(values, [50, 95, 99, 100], weights=counts, method="inverted_cdf")
            performance["latency_ms"] = dict(zip(("p50", "p95", "p99", "max"), ranks.tolist(), strict=True))
        files.start_flush(self.metadata)
