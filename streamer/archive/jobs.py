"""Which recordings an archive holds, and the work on one of them."""

import gc
import hashlib
import json
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

from streamer.errors import GraderError, describe
from streamer.files import files_below, read_json, write_json
from streamer.model.loaded import Model
from streamer.record.log import FACTS
from streamer.reports.publish import REPORT
from streamer.settings import Settings
from streamer.sources.dicom import is_dicom
from streamer.tables import read_table

SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .ts .mts .m2ts .m2t .mpg .mpeg .m2v .vob .wmv .asf .flv .mxf .dv .3gp .ogv .nut "
    ".y4m .h264 .264 .h265 .265 .hevc .mjpeg .dcm .dicom".split()
)
LIST_SUFFIXES = (".csv", ".tsv", ".txt")
STAMP = "job.json"


def find_recordings(sources: Sequence[Path]) -> dict[str, Path]:
    """By the name that the summary gives them. A file that is reached twice is kept once."""
    found: dict[Path, str] = {}
    for source in sources:
        if source.is_dir():
            prefix = f"{source.as_posix()}/" if len(sources) > 1 else ""
            listed = [(prefix + path.relative_to(source).as_posix(), path) for path in recordings_below(source)]
        elif source.suffix.lower() in LIST_SUFFIXES:
            listed = [(row.file(), row.path()) for row in read_table(source, ("file",))]
        else:
            listed = [(source.as_posix(), source)]
        if not listed:
            raise GraderError(f"{source}: no recordings below it")
        taken = set(found.values())
        for name, path in listed:
            found.setdefault(Path(os.path.abspath(path)), os.path.abspath(path) if name in taken else name)
    return {name: path for path, name in found.items()}


def recordings_below(folder: Path) -> list[Path]:
    return list(filter(_is_recording, files_below(folder, SUFFIXES | {""})))


def _is_recording(path: Path) -> bool:
    """Not a video among our own results. A PACS exports its files without a suffix."""
    if (path.parent / FACTS).exists():
        return False
    return bool(path.suffix) or (path.name != "DICOMDIR" and path.is_file() and is_dicom(path))


def result_folder(out: Path, name: str) -> Path:
    """Mirrors the archive's tree. A name that would lead out of `out` goes under a hash of its folder."""
    path = Path(name)
    if path.is_absolute() or ".." in path.parts:
        path = Path(hashlib.sha256(os.fsencode(path.parent)).hexdigest()[:8], path.name)
    return out / f"{path}.result"


@dataclass(frozen=True)
class Job:
    video: Path
    folder: Path
    heartbeat: Path
    settings: Settings
    model: str
    model_files: str  # changes with the bundle
    backend: str
    threads: int

    def stamp(self) -> str:
        """What a result depends on."""
        stat, settings = self.video.stat(), asdict(replace(self.settings, overwrite=False))
        if not settings["nvdec"]:  # a stored result may lack the key, and must stay finished
            del settings["nvdec"]
        return json.dumps([stat.st_size, stat.st_mtime_ns, self.model_files, self.backend, settings])

    def is_done(self) -> bool:
        try:
            return bool(read_json(self.folder / STAMP) == self.stamp() and read_json(self.folder / REPORT))
        except (OSError, GraderError):
            return False


@cache
def _model(bundle: str, _files: str, backend: str, threads: int) -> Model:
    return Model(bundle, backend, threads)


def run_job(job: Job) -> str | None:
    """In a worker: None, or why this recording failed. A fault that would fail every one is raised.

    The result appears by one rename, so a killed worker leaves nothing that could be taken for finished.
    """
    from streamer.pipeline import analyse_recording
    from streamer.sources.source import Source

    model, beaten = _model(job.model, job.model_files, job.backend, job.threads), -1.0
    if not job.heartbeat.parent.is_dir():
        raise GraderError(f"{job.heartbeat.parent.parent}: a worker can't see it; workers need the same paths")

    def beat(_: object = None) -> None:
        nonlocal beaten
        if time.monotonic() - beaten > 0.5:
            beaten = time.monotonic()
            job.heartbeat.write_text(f"{os.getpid()} {beaten}")

    beat()
    work = job.folder.with_suffix(".unfinished")
    try:
        stamp, source = job.stamp(), Source.file(job.video)
        analyse_recording(model, source, work, replace(job.settings, overwrite=True), beat, threading.Event())
        write_json(work / STAMP, stamp)
        if job.folder.exists():  # of another input, model or setting, and it may hold a review
            job.folder.rename(next(kept for n in count(1) if not (kept := Path(f"{job.folder}.{n}")).exists()))
        work.rename(job.folder)
    except Exception as error:  # whatever one file does, the rest go on
        return describe(error).removeprefix(f"{job.video}: ")
    finally:
        job.heartbeat.unlink(missing_ok=True)
        gc.collect()  # PyAV's objects form cycles, and the collector doesn't know how many frames they hold
    return None
