"""A run's open files. Each line goes to the system at once, and a thread takes it to the disk, which may be slow."""

import os
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from pathlib import Path

from streamer.files import write_json

from .metadata import METADATA, RunMetadata


class OpenFiles:
    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._folder = folder
        # "x": of two runs started into one folder, one fails.
        self._files = {name: (folder / name).open("x", buffering=1, encoding="utf-8", newline="") for name in names}
        self._thread = ThreadPoolExecutor(1, "flush")
        self._flush: Future[None] | None = None

    def write(self, name: str, line: str) -> None:
        self._files[name].write(line)

    @property
    def flushing(self) -> bool:
        return self._flush is not None and not self._flush.done()

    def start_flush(self, metadata: RunMetadata) -> None:
        """The metadata is copied now and stored after the lines, so it is never ahead of the log."""
        self.wait()
        self._flush = self._thread.submit(self._store, {key: copy(value) for key, value in vars(metadata).items()})

    def wait(self) -> None:
        """Raises the last flush's error, once."""
        flush, self._flush = self._flush, None
        if flush:
            flush.result()

    def close(self) -> None:
        self._thread.shutdown()
        for file in self._files.values():
            with suppress(OSError):  # a full disk has been reported already
                file.close()

    def _store(self, metadata: object) -> None:
        for file in self._files.values():
            os.fsync(file.fileno())
        write_json(self._folder / METADATA, metadata)
