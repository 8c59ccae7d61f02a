"""The Python API."""

import math
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .errors import GraderError, naming_arguments
from .live.feed import Feed
from .live.room import Room, watch
from .model.loaded import Model, frames_in
from .pipeline import analyse_recording
from .pixels import Pixels
from .record.lock import holding
from .record.writer import Reading
from .reports.analysis import Analysis, Embeddings
from .reports.report import Report
from .settings import Settings
from .sources.recording import Recording
from .sources.source import Source
from .sources.stills import SUFFIXES, stills_below
from .stills import StillGrade, StillSource, grade_stills
from .tables import write_table

LiveSource = str | Path | Iterable[Pixels]
Video = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Iterable[Pixels]
_DEFAULTS = Settings()


def _ignore(*_: object) -> None:
    pass


class Grader:
    """A loaded model. Every method raises `GraderError` for an input that can't be used."""

    @naming_arguments
    def __init__(self, model: str | Path = "default", backend: str = "auto") -> None:
        self._model = Model(model, backend)

    @property
    def model(self) -> dict[str, str]:
        """The model and its backend, as a report names them."""
        return self._model.summary()

    @naming_arguments
    def analyse(
        self,
        video: Video,
        out: str | Path | None = None,
        settings: Settings = _DEFAULTS,
        *,
        on_frame: Callable[[Reading], None] = _ignore,
        stop: threading.Event | None = None,
    ) -> Analysis:
        """Grade a recording, a list of its parts, or RGB arrays at `settings.input_rate`.

        The results go to the folder `out`; without one, nothing stays on disk.
        Setting `stop` ends it with a partial report.
        """
        recording, embeddings = _recording(video, settings), Embeddings()

        def on_reading(reading: Reading) -> None:
            embeddings.add(reading)
            on_frame(reading)

        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
            report = analyse_recording(self._model, recording, folder, settings, on_reading, stop or threading.Event())
            return Analysis(**asdict(report)).with_frames(folder, embeddings)

    @naming_arguments
    def watch(
        self,
        sources: LiveSource | Mapping[str, LiveSource],
        out: str | Path,
        settings: Settings = _DEFAULTS,
        *,
        on_frame: Callable[[Reading], None] = _ignore,
        on_report: Callable[[Path, Report], None] = _ignore,
        on_room: Callable[[Room], None] = _ignore,
        stop: threading.Event | None = None,
        metrics_port: int | None = None,
    ) -> dict[Path, Report]:
        """Grade a live source, or several by room name, and return each procedure's report by its folder.

        A source may also be an iterable of RGB arrays, timed by `settings.input_rate` or else as they come. The
        callbacks run in each room's thread, but `on_room`, which gets each `Room` before it starts.
        """
        parsed = {name: Source.parse(source, settings) for name, source in _by_room(sources).items()}
        for source in parsed.values():
            if source.kind == "file":
                raise GraderError(f"{source.address}: a recording among live sources needs --replay")
        model = self._model.for_job(len(parsed) * frames_in(settings.duration_s or math.inf, settings.fps))
        with ExitStack() as stack:
            rooms = []
            for name, source in parsed.items():
                stack.enter_context(holding(folder := Path(out) / name, f"watching {source.name}"))
                feed = Feed(source, settings, folder, patient=bool(name))
                rooms.append(Room(name or source.name, feed, folder, model, settings, on_frame, on_report))
                on_room(rooms[-1])
            if metrics_port is not None:
                from .live.metrics import serve_metrics

                stack.enter_context(serve_metrics(metrics_port, rooms))
            watch(rooms, stop or threading.Event(), settings.duration_s)
        if not (reports := {folder: report for room in rooms for folder, report in room.procedures.reports.items()}):
            raise GraderError(f"{', '.join(source.name for source in parsed.values())}: no frame was received")
        return reports

    @naming_arguments
    def grade_still(self, image: StillSource, settings: Settings = _DEFAULTS) -> StillGrade:
        """A file, an RGB array or a PIL image, with its heat map."""
        [still] = grade_stills(self._model, [image], settings, explain=True)
        return still

    @naming_arguments
    def grade_stills(self, images: Iterable[StillSource], settings: Settings = _DEFAULTS) -> list[StillGrade]:
        """Many of them in batches, without heat maps. A file that can't be read gets the state `damaged`."""
        if isinstance(images, str | os.PathLike):
            raise GraderError("images must be a list of stills; grade_folder takes a folder, and grade_still one still")
        model = self._model.for_job(len(images) if isinstance(images, Sized) else 0)
        return list(grade_stills(model, images, settings))

    @naming_arguments
    def grade_folder(
        self, folder: str | Path, out: str | Path | None = None, settings: Settings = _DEFAULTS
    ) -> list[StillGrade]:
        """Every still below `folder`. With `out`, they are also written to `images.csv` there."""
        if not (paths := stills_below(Path(folder), misnamed=True)):
            raise GraderError(f"{folder}: no stills below it ({', '.join(sorted(SUFFIXES))}, or DICOM)")
        if out is None:
            return self.grade_stills(paths, settings)
        with holding(Path(out), f"grading the stills in {Path(folder).name}"):
            if (table := Path(out) / "images.csv").exists() and not settings.overwrite:
                raise GraderError(f"{table}: it is from an earlier run; choose another --out, or add --overwrite")
            stills = self.grade_stills(paths, settings)
            rows = (
                (path.relative_to(folder).as_posix(), still.state, *(still.probabilities or [None] * 4), still.grade)
                for path, still in zip(paths, stills, strict=True)
            )
            write_table(table, ("file", "state", "p0", "p1", "p2", "p3", "grade"), rows)
        return stills


def _recording(video: Any, settings: Settings) -> Recording:
    parts = [video] if isinstance(video, str | os.PathLike) else video
    if not isinstance(parts, Iterable):
        raise GraderError(f"video must be a path, a list of paths or RGB arrays, not {type(video).__name__}")
    if not (isinstance(parts, Sequence) and parts and all(isinstance(part, str | os.PathLike) for part in parts)):
        return Recording([], settings, parts)
    for source in (Source.parse(part if isinstance(part, str) else Path(part), settings) for part in parts):
        if source.kind != "file":
            raise GraderError(f"{source.name}: a live source needs Grader.watch")
    return Recording([Path(part) for part in parts], settings)


def _by_room(sources: LiveSource | Mapping[str, LiveSource]) -> Mapping[str, LiveSource]:
    if not isinstance(sources, Mapping):
        return {"": sources}
    if not sources or (bad := [name for name in sources if not re.fullmatch(r"\w[\w .,'’()&+#-]*", name)]):
        raise GraderError(
            f"rooms need names of letters, digits, spaces and .,'()&+#-, not {bad if sources else 'none'}"
        )
    return sources
