"""Run an archive's jobs, notice workers that die or hang, and keep its tables current."""

import shutil
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from streamer.errors import GraderError, describe
from streamer.files import sha256
from streamer.machine import cores, has_gpu
from streamer.model.bundle import MANIFEST, Bundle
from streamer.model.loaded import frames_in
from streamer.record.lock import holding
from streamer.settings import Settings
from streamer.sources.nvdec import streams

from .index import INDEX, Index
from .jobs import Job
from .pools import LocalPool, Pool, RayPool
from .study import Study, write_study
from .visits import ordered_visits

ATTEMPTS = 3  # a worker may die of something other than its file
_BYTES_A_SECOND = 1.25e6  # of a usual recording, to guess an archive's length without opening its files


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    ray: str | None = None
    gpus: float = 0.0
    stall_s: float = 60.0  # a job without progress for this long has hung


def grade_archive(
    index: Index, out: Path, model: str, backend: str, settings: Settings, workers: Workers, stop: threading.Event
) -> tuple[Study, int]:
    """The study as it stands afterwards, and how many recordings were finished before."""
    ordered_visits(index.entries)  # an order that can't be told shows now, not after a night's grading
    bundle, out = Bundle.load(model), out.absolute()
    count = workers.count or min(cores(), (streams() if settings.nvdec else 2) if has_gpu() else 8, len(index.entries))
    threads = max(1, cores() // count) if workers.ray in (None, "local") else 1
    shared = (
        settings,
        model if model == "default" else str(bundle.folder.absolute()),
        sha256(bundle.folder / MANIFEST),
        backend,
        threads,
    )
    with holding(out, "grading an archive"), _running_in(out) as running:
        if not index.readings and (out / INDEX).exists():  # an earlier --readers still holds
            earlier = Index.load(out)
            index.readings, index.not_in_archive = earlier.readings, earlier.not_in_archive
        jobs = {
            entry.name: Job(tuple(map(Path, entry.parts)), out / entry.folder, running / str(place), *shared)
            for place, entry in enumerate(index.entries)
            if entry.status == "pending"
        }
        todo = {name: job for name, job in jobs.items() if settings.overwrite or not job.is_done()}
        tables = _Tables(out, index)
        for name in jobs.keys() - todo.keys():
            tables.note(name, None)
        try:
            if todo:
                tables.save()
                pool: Pool = RayPool(workers.ray, count, threads, workers.gpus) if workers.ray else LocalPool(count)
                # By bytes, since that is what the time left depends on.
                sizes = {
                    name: sum(part.stat().st_size for part in job.parts if part.is_file()) for name, job in todo.items()
                }
                frames = frames_in(sum(sizes.values()) / _BYTES_A_SECOND, settings.fps) / min(count, len(todo))
                todo = {name: replace(job, frames=frames) for name, job in todo.items()}
                layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left"
                with (
                    closing(pool),
                    tqdm(total=sum(sizes.values()) or 1, bar_format=layout, smoothing=0.05, mininterval=1) as bar,
                ):
                    for done, (name, cause) in enumerate(_results(pool, todo, workers.stall_s, stop), 1):
                        tables.note(name, cause)
                        bar.set_description_str(f"{done} of {len(todo)} recordings", refresh=False)
                        bar.update(sizes[name])
                        if tables.due:
                            tables.save()
        finally:
            study = tables.save()
    return study, len(jobs) - len(todo)


@contextmanager
def _running_in(out: Path) -> Iterator[Path]:
    """A folder for this job's heartbeats, once the workers of a killed one have let go of theirs."""
    for abandoned in out.glob(".running-*"):
        for lock in abandoned.glob("*.lock"):
            try:
                FileLock(lock).acquire(timeout=30).lock.release()
            except TimeoutError:
                raise GraderError(f"{out}: in use by a worker of an earlier job; end that first") from None
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=".running-", dir=out, ignore_cleanup_errors=True) as running:
        yield Path(running)


class _Tables:
    """Rewritten as recordings finish, in at most a twentieth of the time."""

    def __init__(self, out: Path, index: Index) -> None:
        self._out, self._index, self._next = out, index, 0.0
        self._entries = defaultdict(list)
        for entry in index.entries:
            self._entries[entry.name].append(entry)

    def note(self, name: str, cause: str | None) -> None:
        for entry in self._entries[name]:
            entry.status, entry.cause = ("error", cause) if cause else ("graded", "")

    @property
    def due(self) -> bool:
        return time.monotonic() > self._next

    def save(self) -> Study:
        began = time.monotonic()
        self._index.save(self._out)
        study = write_study(self._out)
        self._next = began + max(2, 20 * (time.monotonic() - began))
        return study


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
        for path in filter(self._names.__contains__, next(iter(self._names)).parent.iterdir()):
            with suppress(FileNotFoundError):
                beat = path.read_text()
                if path not in self._seen or self._seen[path][0] != beat:
                    self._seen[path] = beat, time.monotonic()
                elif time.monotonic() - self._seen[path][1] > self._stall_s:
                    path.unlink()
                    yield self._names[path]
