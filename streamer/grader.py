"""The Python API."""

import re
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from .errors import GraderError
from .images import StillGrade, grade_stills
from .live.feed import Feed
from .live.room import Room
from .live.watch import watch
from .model.loaded import Model
from .pipeline import analyse_recording
from .pixels import Pixels
from .record.writer import Reading
from .reports.report import Report
from .settings import Settings
from .sources.source import Source
from .sources.stills import SUFFIXES, stills_below
from .tables import write_table

LiveSource = str | Path | Iterable[Pixels]
_DEFAULTS = Settings()


def _ignore(*_: object) -> None:
    pass


class Grader:
    """A loaded model. Every method raises `GraderError` for an input that can't be used."""

    def __init__(self, model: str | Path = "default", backend: str = "auto") -> None:
        self._model = Model(model, backend)

    @property
    def model(self) -> dict[str, str]:
        """The model and its backend, as a report names them."""
        return self._model.summary()

    def analyse(
        self,
        video: str | Path,
        out: str | Path,
        settings: Settings = _DEFAULTS,
        *,
        on_frame: Callable[[Reading], None] = _ignore,
        stop: threading.Event | None = None,
    ) -> Report:
        """Grade a recording into the folder `out`. Setting `stop` ends it with a partial report."""
        source = Source.parse(video, settings)
        if source.kind != "file":
            raise GraderError(f"{source.name}: a live source needs Grader.watch")
        return analyse_recording(self._model, source, Path(out), settings, on_frame, stop or threading.Event())

    def watch(
        self,
        sources: LiveSource | Mapping[str, LiveSource],
        out: str | Path,
        settings: Settings = _DEFAULTS,
        *,
        on_frame: Callable[[Reading], None] = _ignore,
        on_report: Callable[[Path, Report], None] = _ignore,
        stop: threading.Event | None = None,
        metrics_port: int | None = None,
    ) -> dict[Path, Report]:
        """Grade a live source, or several by room name, and return each procedure's report by its folder.

        A source may also be an iterable of RGB arrays, timed as they come. The callbacks run in each room's thread.
        """
        rooms = {name: Source.parse(source, settings) for name, source in _by_room(sources).items()}
        for source in rooms.values():
            if source.kind == "file":
                raise GraderError(f"{source.address}: a recording among live sources needs --replay")
        wake = threading.Event()
        with ExitStack() as stack:
            metrics = None
            if metrics_port is not None:
                from .live.metrics import serve_metrics

                metrics = stack.enter_context(serve_metrics(metrics_port))
            opened = []
            for name, source in rooms.items():
                folder = Path(out) / name
                feed = Feed(source, settings, folder, wake, patient=bool(name))
                opened.append(Room(name or source.name, feed, folder, self._model, settings, on_frame, on_report))
                if metrics:
                    metrics.add(opened[-1])
            watch(self._model.backend, opened, wake, stop or threading.Event(), settings.duration_s)
        if not (reports := {folder: report for room in opened for folder, report in room.procedures.reports.items()}):
            raise GraderError(f"{', '.join(source.name for source in rooms.values())}: no frame was received")
        return reports

    def grade_still(self, image: str | Path, settings: Settings = _DEFAULTS) -> StillGrade:
        """One still, with its heat map."""
        return next(grade_stills(self._model, [Path(image)], settings, explain=True))

    def grade_folder(self, folder: str | Path, out: str | Path, settings: Settings = _DEFAULTS) -> list[StillGrade]:
        """Every still below `folder`, also written to `images.csv` in `out`."""
        table = Path(out) / "images.csv"
        if not (paths := stills_below(Path(folder), misnamed=True)):
            raise GraderError(f"{folder}: no stills below it ({', '.join(sorted(SUFFIXES))}, or DICOM)")
        if table.exists() and not settings.overwrite:
            raise GraderError(f"{table}: it is from an earlier run; choose another --out, or add --overwrite")
        table.parent.mkdir(parents=True, exist_ok=True)
        stills = list(grade_stills(self._model, paths, settings))
        rows = (
            (s.path.relative_to(folder).as_posix(), s.state, *(s.probabilities or [None] * 4), s.grade) for s in stills
        )
        write_table(table, ("file", "state", "p0", "p1", "p2", "p3", "grade"), rows)
        return stills


def _by_room(sources: LiveSource | Mapping[str, LiveSource]) -> Mapping[str, LiveSource]:
    if not isinstance(sources, Mapping):
        return {"": sources}
    if not sources or (bad := [name for name in sources if not re.fullmatch(r"\w[\w .-]*", name)]):
        raise GraderError(
            f"rooms need names of letters, digits, spaces, dots and dashes, not {bad if sources else 'none'}"
        )
    return sources
