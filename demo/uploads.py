"""Each browser's own recordings, on disk, and the queue that grades them.

.uploads/BROWSER/ID/upload.json, recording/NAME, result/
"""

import json
import re
import secrets
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from streamer import Grader, GraderError, Procedure, Reading, Settings, WorkItem, Worklist, sample

from .views import log, problem

_RECORD = "upload.json"
_BEFORE_A_RESULT = ("queued", "drawing", "grading")
_CANCELLED = {
    "queued": "Cancelled before grading began.",
    "grading": "Cancelled. The result covers only what was read.",
    "annotating": "Cancelled the annotated video. The result is whole.",
}


@dataclass
class Upload:
    folder: Path
    name: str
    kind: str  # "recording", "sample", "results" or "camera"
    model: str
    state: str = "queued"  # "drawing", "grading", "annotating" or "live"; in the end "done", "cancelled" or "failed"
    message: str = ""
    added: str = field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="microseconds"))
    format_version: int = 1

    @classmethod
    def load(cls, folder: Path) -> "Upload | None":
        with suppress(OSError, ValueError, TypeError):
            return cls(folder, **json.loads((folder / _RECORD).read_bytes()))
        return None

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def recording(self) -> Path:
        return self.folder / "recording" / self.name

    @property
    def result(self) -> Path:
        return self.folder / "result"

    @property
    def pending(self) -> bool:
        return self.state in (*_BEFORE_A_RESULT, "annotating")

    def lock(self) -> FileLock:
        """Held while it is worked on, since two apps may share a folder."""
        return FileLock(self.folder / ".lock", timeout=0)

    def save(self) -> None:
        fields = {key: value for key, value in asdict(self).items() if key != "folder"}
        (written := self.folder / f".{secrets.token_hex(4)}").write_text(json.dumps(fields, indent=2))
        written.replace(self.folder / _RECORD)


@dataclass
class _Job:
    upload: Upload
    stop: threading.Event = field(default_factory=threading.Event)
    working: threading.Lock = field(default_factory=threading.Lock)
    cancelled: bool = False  # a stop without this is the app's own, and the next launch carries on
    share: float = 0.0


class Uploads:
    def __init__(self, folder: Path, grader: Callable[[str], Grader]) -> None:
        self._folder, self._grader = folder, grader
        self._jobs: dict[Path, _Job] = {}
        self._worklists: dict[str, Worklist] = {}
        self._changing = threading.RLock()
        # A video that is being annotated keeps no later recording from its grade.
        self._grading, self._annotating = ThreadPoolExecutor(1, "grade"), ThreadPoolExecutor(1, "annotate")

    def new(self, browser: str, name: str, kind: str, model: str) -> Upload:
        """It is listed once it is saved."""
        upload = Upload(self._folder / browser / secrets.token_hex(8), file_name(name), kind, model)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        upload.recording.parent.mkdir(parents=True)
        return upload

    def of(self, browser: str) -> list[Upload]:
        """Newest first."""
        found = filter(None, map(Upload.load, (self._folder / browser).glob("*")))
        return sorted(found, key=lambda upload: datetime.fromisoformat(upload.added), reverse=True)

    def procedures(self, browser: str) -> list[tuple[Upload, WorkItem]]:
        worklist, items = self._worklists.setdefault(browser, Worklist(self._folder / browser)), defaultdict(list)
        for item in worklist.items():
            items[item.folder.relative_to(worklist.folder).parts[:2]].append(item)
        return [
            (upload, replace(item, name=upload.name))
            for upload in self.of(browser)
            if upload.state not in _BEFORE_A_RESULT
            for item in items[upload.id, upload.result.name]
        ]

    def progress(self, upload: Upload) -> tuple[float, bool]:
        """Its stage's share that is done, and whether it is being cancelled."""
        return (min(job.share, 1), job.cancelled) if (job := self._jobs.get(upload.folder)) else (0, False)

    def submit(self, upload: Upload) -> None:
        upload.save()
        self._queue(upload)

    def resume(self) -> None:
        """Carry on with what the last launch left, and remove transfers that it never finished."""
        found = {folder: Upload.load(folder) for folder in self._folder.glob("*/*/")}
        for folder in found:
            if not (folder / _RECORD).exists() and datetime.now().timestamp() - folder.stat().st_mtime > 24 * 3600:
                shutil.rmtree(folder, ignore_errors=True)
        for upload in sorted(filter(None, found.values()), key=lambda upload: upload.added):
            if upload.state == "live":
                self.settle(upload, "done")
            elif upload.pending:
                with suppress(Timeout):
                    with upload.lock():
                        self.settle(upload, "annotating" if upload.state == "annotating" else "queued")
                    self._queue(upload)

    def settle(self, upload: Upload, state: str, message: str = "") -> None:
        with self._changing:
            upload.state, upload.message = state, message
            try:
                upload.save()
            except OSError as error:
                log.error("%s", error)

    def cancel(self, upload: Upload) -> None:
        with self._changing:
            if (job := self._jobs.get(upload.folder)) and job.upload.pending:
                job.cancelled = True
                job.stop.set()
                if job.upload.state != "grading":  # which ends with a report of what was read
                    self.settle(job.upload, "cancelled", _CANCELLED.get(job.upload.state, _CANCELLED["queued"]))

    def delete(self, upload: Upload) -> None:
        if upload.state == "live":
            raise GraderError("stop the camera first")
        self.cancel(upload)
        with self._jobs.pop(upload.folder, _Job(upload)).working:
            shutil.rmtree(upload.folder)

    def close(self) -> None:
        for job in list(self._jobs.values()):
            job.stop.set()
        for pool in (self._grading, self._annotating):
            pool.shutdown(cancel_futures=True)

    def _queue(self, upload: Upload) -> None:
        self._jobs[upload.folder] = job = _Job(upload)
        if upload.state == "annotating":
            self._annotating.submit(self._work, job, self._annotate)
        else:
            self._grading.submit(self._work, job, self._grade)

    def _work(self, job: _Job, stage: Callable[[_Job], None]) -> None:
        with job.working:
            if job.stop.is_set():
                return
            try:
                with job.upload.lock():
                    if (stored := Upload.load(job.upload.folder)) and stored.state == job.upload.state:
                        stage(job)
            except Timeout:
                return
            except Exception as error:
                if job.upload.state == "annotating":
                    self.settle(job.upload, "done", f"No annotated video: {problem(error)}")
                else:
                    self.settle(job.upload, "failed", problem(error))

    def _enter(self, job: _Job, state: str) -> bool:
        with self._changing:
            if not job.stop.is_set():
                job.share = 0
                self.settle(job.upload, state)
            return not job.stop.is_set()

    def _grade(self, job: _Job) -> None:
        upload = job.upload

        def on_frame(reading: Reading) -> None:
            job.share = reading.time_s / (reading.length_s or float("inf"))

        if upload.kind == "sample" and not upload.recording.exists() and self._enter(job, "drawing"):
            sample.render(upload.recording.parent)
        if not self._enter(job, "grading"):
            return
        settings = Settings(overwrite=True)  # what is there was cut short by the app's end, and no reader has seen it
        grader = self._grader(upload.model)
        report = grader.analyse(upload.recording, upload.result, settings, on_frame=on_frame, stop=job.stop)
        if self._enter(job, "annotating"):
            self._annotating.submit(self._work, job, self._annotate)
        elif job.cancelled:
            self.settle(
                upload, "cancelled", _CANCELLED["grading" if "interrupted" in report.problems else "annotating"]
            )

    def _annotate(self, job: _Job) -> None:
        procedure = Procedure(job.upload.result)

        def on_time(time_s: float) -> None:
            job.share = time_s / procedure.report.duration_s

        if procedure.annotate(on_time, job.stop):
            self._enter(job, "done")


def file_name(name: str) -> str:
    """A browser's name for a file, as one that every system can store."""
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1]).rstrip(". ")
    return name.encode(errors="replace")[-200:].decode(errors="ignore") or "recording"
