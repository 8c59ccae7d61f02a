"""Where jobs run: in local processes through Pebble, or on Ray. Either one does the scheduling."""

import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future
from typing import Any, Protocol

from streamer.errors import GraderError, describe, needs

from .jobs import Job, run_job


class Pool(Protocol):
    crash: tuple[type[BaseException], ...]  # what a future raises when its worker died

    def submit(self, job: Job) -> Future[str | None]: ...
    def kill(self, future: Future[str | None]) -> None: ...
    def close(self) -> None: ...


def _follow_parent() -> None:
    """A worker ends when its parent does, even by `kill -9`. Signals from the terminal are the parent's to handle."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


class LocalPool:
    def __init__(self, workers: int) -> None:
        import pebble

        self.crash: tuple[type[BaseException], ...] = (pebble.ProcessExpired,)
        self._pool = pebble.ProcessPool(
            workers, initializer=_follow_parent, context=multiprocessing.get_context("spawn")
        )  # type: ignore[arg-type]

    def submit(self, job: Job) -> Future[str | None]:
        return self._pool.schedule(run_job, [job])

    def kill(self, future: Future[str | None]) -> None:
        future.cancel()  # Pebble ends the process and starts another

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()


class RayPool:
    """Ray reuses its worker processes, and each keeps the model that it loaded."""

    def __init__(self, address: str, workers: int, threads: int, gpus: float) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        options: dict[str, Any] = {}
        if address == "local":
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # despite its name, keeps Ray on loopback anywhere
            options = {"num_cpus": workers * threads, "include_dashboard": False, "object_store_memory": 100_000_000}
        with needs("ray"):
            import ray
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise GraderError(f"--ray {address}: {describe(error)[:200]}") from error
        self._ray = ray
        if gpus and not ray.cluster_resources().get("GPU"):
            self.close()
            raise GraderError(f"--ray {address}: the cluster has no GPU, so --gpus-per-worker would wait for ever")
        self.crash: tuple[type[BaseException], ...] = (
            ray.exceptions.WorkerCrashedError,
            ray.exceptions.NodeDiedError,
            ray.exceptions.OutOfMemoryError,
            ray.exceptions.ObjectLostError,
        )
        # max_calls=0: Ray would otherwise start a new process, and load the model again, for each GPU task.
        self._task = ray.remote(num_cpus=threads, num_gpus=gpus, max_calls=0, max_retries=0)(run_job)
        self._references: dict[Future[str | None], Any] = {}

    def submit(self, job: Job) -> Future[str | None]:
        reference = self._task.remote(job)
        future: Future[str | None] = reference.future()
        self._references[future] = reference
        return future

    def kill(self, future: Future[str | None]) -> None:
        self._ray.cancel(self._references[future], force=True)

    def close(self) -> None:
        self._ray.shutdown()
