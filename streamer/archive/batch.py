"""Run an archive's jobs, notice workers that die or hang, and keep `summary.csv`."""

import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from streamer.errors import GraderError, describe
from streamer.files import read_json, sha256
from streamer.model.backends import cores, has_gpu
from streamer.model.bundle import MANIFEST, Bundle
from streamer.reports.publish import REPORT
from streamer.settings import Settings
from streamer.tables import write_table

from .jobs import Job, result_folder
from .pools import LocalPool, Pool, RayPool

SUMMARY = "summary.csv"
COLUMNS = ("file", "status", "mes", "confidence", "needs_reader", "duration_s", "readable_s", "cause", "folder")
ATTEMPTS = 3  # a worker may die of something other than its file


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    ray: str | None = None
    gpus: float = 0.0
    stall_s: float = 60.0  # a job without progress for this long has hung


def grade_archive(
    recordings: dict[str, Path],
    out: Path,
    model: str,
    backend: str,
    settings: Settings,
    workers: Workers,
    stop: threading.Event,
) -> tuple[list[dict[str, Any]], int]:
    """The summary's rows, and how many recordings were finished before."""
    bundle, out = Bundle.load(model), out.absolute()
    count = workers.count or min(cores(), 2 if has_gpu() else 8, len(recordings))
    threads = max(1, cores() // count) if workers.ray in (None, "local") else 1
    shared = (
        settings,
        model if model == "default" else str(bundle.folder.absolute()),
        sha256(bundle.folder / MANIFEST),
        backend,
        threads,
    )
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".running-", dir=out, ignore_cleanup_errors=True) as running:
        jobs = {
            name: Job(path, result_folder(out, name), Path(running, str(index)), *shared)
            for index, (name, path) in enumerate(recordings.items())
        }
        todo = {name: job for name, job in jobs.items() if settings.overwrite or not job.is_done()}
        rows = {
            name: {"file": name, "status": "pending"} if name in todo else _row(name, job, out)
            for name, job in jobs.items()
        }
        # By bytes, since that is what the time left depends on.
        sizes = {name: job.video.stat().st_size if job.video.is_file() else 0 for name, job in todo.items()}
        save = _saver(out, rows)
        try:
            if todo:
                pool: Pool = RayPool(workers.ray, count, threads, workers.gpus) if workers.ray else LocalPool(count)
                layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left"
                with (
                    closing(pool),
                    tqdm(total=sum(sizes.values()) or 1, bar_format=layout, smoothing=0.05, mininterval=1) as bar,
                ):
                    for done, (name, cause) in enumerate(_results(pool, todo, workers.stall_s, stop), 1):
                        rows[name] = (
                            {"file": name, "status": "error", "cause": cause} if cause else _row(name, jobs[name], out)
                        )
                        bar.set_description_str(f"{done} of {len(todo)} recordings", refresh=False)
                        bar.update(sizes[name])
                        save(False)
        finally:
            save(True)
    return list(rows.values()), len(jobs) - len(todo)


def _saver(out: Path, rows: dict[str, dict[str, Any]]) -> Callable[[bool], None]:
    saved = 0.0

    def save(now: bool) -> None:
        nonlocal saved
        if now or time.monotonic() - saved > 2:
            write_table(out / SUMMARY, COLUMNS, ([row.get(column) for column in COLUMNS] for row in rows.values()))
            saved = time.monotonic()

    return save


def _row(name: str, job: Job, out: Path) -> dict[str, Any]:
    report = read_json(job.folder / REPORT)
    own = {"file": name, "cause": " ".join(report["warnings"]), "folder": job.folder.relative_to(out).as_posix()}
    return {column: report.get(column) for column in COLUMNS} | own


def _results(
    pool: Pool, jobs: dict[str, Job], stall_s: float, stop: threading.Event
) -> Iterator[tuple[str, str | None]]:
    """Each job's name once, with the cause if it failed."""
    pending: dict[Future[str | None], str] = {pool.submit(job): name for name, job in jobs.items()}
    deaths: Counter[str] = Counter()
    watchdog = _Watchdog(jobs, stall_s)
    while pending and not stop.is_set():
        for future in wait(pending, 0.25, FIRST_COMPLETED).done:
            name = pending.pop(future)
            try:
                yield name, future.result()
            except pool.crash as error:
                jobs[name].heartbeat.unlink(missing_ok=True)
                deaths[name] += 1
                if jobs[name].is_done():  # it died just after its rename
                    yield name, None
                elif deaths[name] < ATTEMPTS:
                    pending[pool.submit(jobs[name])] = name
                else:
                    yield name, f"it crashed its worker {ATTEMPTS} times ({describe(error)[:100]})"
            except GraderError as error:
                raise getattr(error, "cause", error) from None  # Ray wraps it in a traceback
        for name in watchdog.stalled():
            for future in [future for future, its in pending.items() if its == name]:
                pool.kill(future)
                del pending[future]
                yield name, f"it hung the decoder (no progress for {stall_s:g} s)"


class _Watchdog:
    """Watches the files that running jobs rewrite. It compares contents, so the machines' clocks needn't agree."""

    def __init__(self, jobs: dict[str, Job], stall_s: float) -> None:
        self._names, self._stall_s = {job.heartbeat: name for name, job in jobs.items()}, stall_s
        self._seen: dict[Path, tuple[str, float]] = {}

    def stalled(self) -> Iterator[str]:
        for path in next(iter(self._names)).parent.iterdir():
            with suppress(FileNotFoundError):
                beat = path.read_text()
                if path not in self._seen or self._seen[path][0] != beat:
                    self._seen[path] = beat, time.monotonic()
                elif time.monotonic() - self._seen[path][1] > self._stall_s:
                    path.unlink()
                    yield self._names[path]
