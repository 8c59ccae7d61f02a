"""The work on one recording of an archive."""

import errno
import gc
import os
import shutil
import socket
import threading
import time
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from streamer import __version__
from streamer.errors import DiskError, GraderError, describe
from streamer.files import read_json, to_json, write_json
from streamer.model.loaded import Model
from streamer.pipeline import analyse_recording
from streamer.record.folder import REPORT
from streamer.reports.publish import carry_reviews, renew
from streamer.reports.run import StoredRun
from streamer.settings import Settings
from streamer.sources.recording import Recording

STAMP = "job.json"


@dataclass(frozen=True)
class Job:
    parts: tuple[Path, ...]
    folder: Path
    heartbeat: Path  # rewritten while it makes progress; a worker holds a lock beside it while it writes
    settings: Settings
    model: str
    model_files: str  # changes with the bundle
    backend: str
    threads: int
    frames: float = 0.0  # a worker's share of the archive, roughly: what a build for the GPU is weighed against

    def stamp(self) -> Any:
        """What a result depends on."""
        files = [[(stat := part.stat()).st_size, stat.st_mtime_ns] for part in self.parts]
        settings = asdict(replace(self.settings, overwrite=False))
        return {
            "software": __version__,
            "files": files,
            "model": self.model_files,
            "backend": self.backend,
            "settings": settings,
        }

    def is_done(self) -> bool:
        try:
            return (self.folder / STAMP).read_text() == to_json(self.stamp()) and bool(read_json(self.folder / REPORT))
        except (OSError, GraderError):
            return False


@cache
def _model(bundle: str, _files: str, backend: str, threads: int, frames: float) -> Model:
    return Model(bundle, backend, threads, frames)


def run_job(job: Job) -> str | None:
    """In a worker: None, or why this recording failed. A fault that would fail every one is raised."""
    model = _model(job.model, job.model_files, job.backend, job.threads, job.frames)
    if not job.heartbeat.parent.is_dir():
        raise GraderError(f"{job.heartbeat.parent.parent}: a worker can't see it; workers need the same paths")
    try:
        with FileLock(job.heartbeat.with_name(f"{socket.gethostname()}-{os.getpid()}.lock")):
            _grade(job, model)
    except Exception as error:  # whatever one file does, the rest go on
        if isinstance(error, DiskError) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskError(
                describe(error).split(";")[0] + "; free some space and run the same command again"
            ) from None
        return describe(error).removeprefix(f"{job.parts[0]}: ")
    finally:
        job.heartbeat.unlink(missing_ok=True)
        gc.collect()  # PyAV's objects form cycles, and the collector doesn't know how many frames they hold
    return None


def _grade(job: Job, model: Model) -> None:
    """The result appears by one rename, so a killed worker leaves nothing that could be taken for finished."""
    beaten = -1.0

    def beat(_: object = None) -> None:
        nonlocal beaten
        if time.monotonic() - beaten > 0.5:
            beaten = time.monotonic()
            job.heartbeat.write_text(f"{os.getpid()} {beaten}")

    beat()
    work, stamp, settings = job.folder.with_suffix(".unfinished"), job.stamp(), replace(job.settings, overwrite=True)
    shutil.rmtree(work, ignore_errors=True)
    analyse_recording(model, Recording(job.parts, settings), work, settings, beat, threading.Event())
    write_json(work / STAMP, stamp)
    kept = next(n for n in count(1) if not Path(f"{job.folder}.{n}").exists())
    # Without a result in place, a kill fell between the two renames below.
    if carry_reviews(job.folder if job.folder.exists() else Path(f"{job.folder}.{kept - 1}"), work):
        renew(StoredRun(work))
    if job.folder.exists():  # of another input, model or setting
        job.folder.rename(f"{job.folder}.{kept}")
    work.rename(job.folder)
