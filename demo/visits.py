"""What the app offers to everyone, and what each visitor has for themselves."""

import shutil
import tempfile
import threading
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from queue import Queue

import gradio as gr

from streamer import Grader, GraderError, Reading, Settings
from streamer.pixels import Pixels
from streamer.record.log import FRAMES
from streamer.record.review import Review
from streamer.sources.source import Source

KEPT_AFTER_LEAVING_S = 3600


@dataclass
class Live:
    """A live analysis. Its thread only leaves readings here, so the page can't slow it."""

    thread: threading.Thread | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    camera: Queue[Pixels] = field(default_factory=lambda: Queue(2))
    history: deque[tuple[float, str, int]] = field(default_factory=lambda: deque(maxlen=1000))
    latest: tuple[Reading, float] | None = None  # and time.monotonic then
    error: str = ""


@dataclass
class Visit:
    home: Path
    cancel: threading.Event = field(default_factory=threading.Event)
    runs: dict[str, Path] = field(default_factory=dict)
    runs_seen: int = -1  # how many there were when the Review tab last opened one
    folder: Path | None = None  # the run under review
    draft: Review = field(default_factory=Review)
    live: Live = field(default_factory=Live)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.home))

    def add_run(self, name: str, folder: Path) -> str:
        label = f"{len(self.runs) + 1}. {name}"
        self.runs[label] = folder
        return label


class Offer:
    """Visitors choose by label, so an address or a path never comes from a browser or goes to one."""

    def __init__(
        self,
        scratch: Path,
        models: list[str],
        backend: str,
        sources: list[tuple[str | None, str]],
        results: Path | None,
        max_upload_mb: int,
    ) -> None:
        self.scratch, self.max_upload_mb, self._results = scratch, max_upload_mb, results and results.resolve()
        self.graders: dict[str, Grader] = {}
        for model in dict.fromkeys(models):
            grader = Grader(model, backend)
            self.graders[_unique(grader.model["name"], self.graders)] = grader
        self.sources: dict[str, str] = {}
        for name, source in sources:
            self.sources[_unique(name or Source.parse(source, Settings()).name, self.sources)] = source
        self._visits: dict[str, Visit] = {}
        self._lock = threading.Lock()

    def visit(self, request: gr.Request) -> Visit:
        with self._lock:
            if (key := str(request.session_hash)) not in self._visits:
                self._visits[key] = Visit(Path(tempfile.mkdtemp(dir=self.scratch)))
            return self._visits[key]

    def leave(self, request: gr.Request) -> None:
        """Work stops now. Files stay for a while, because a dropped connection looks the same."""
        if not (visit := self._visits.get(key := str(request.session_hash))):
            return
        visit.cancel.set()
        visit.live.stop.set()

        def forget() -> None:
            self._visits.pop(key, None)
            shutil.rmtree(visit.home, ignore_errors=True)

        timer = threading.Timer(KEPT_AFTER_LEAVING_S, forget)
        timer.daemon = True
        timer.start()

    def close(self) -> None:
        """A thread that is inside the model when Python exits would abort the process."""
        for visit in list(self._visits.values()):
            visit.cancel.set()
            visit.live.stop.set()
            if visit.live.thread:
                visit.live.thread.join(10)

    def runs(self, visit: Visit) -> dict[str, Path]:
        root = self._results
        shared = (
            {log.parent.relative_to(root.parent).as_posix(): log.parent for log in sorted(root.rglob(FRAMES))}
            if root
            else {}
        )
        return visit.runs | shared

    def grader(self, label: str) -> Grader:
        if label not in self.graders:
            raise GraderError("choose one of the models on offer")
        return self.graders[label]


def _unique(label: str, taken: dict[str, Grader] | dict[str, str]) -> str:
    return f"{label} ({len(taken) + 1})" if label in taken else label
