"""One process at a time writes a folder. The system frees the lock when its holder ends, however that happens."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from streamer.errors import GraderError
from streamer.files import remove_temporaries

_LOCK, _HOLDER = ".lock", ".lock-holder"


class FolderInUse(GraderError):
    """Another process, or another thread of this one, is writing there."""


def in_use(folder: Path) -> bool:
    if (folder / _LOCK).exists():
        try:
            with FileLock(folder / _LOCK, timeout=0):
                pass
        except OSError as error:
            return isinstance(error, Timeout)
    return False


@contextmanager
def holding(folder: Path, work: str, wait_s: float = 0.0) -> Iterator[None]:
    """`work` is what the holder does, which a second writer is told. A folder made for nothing is removed."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=wait_s, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        holder = "another process"
        with suppress(OSError):
            holder = (folder / _HOLDER).read_text(errors="replace") or holder
        raise FolderInUse(f"{folder}: in use by {holder}; wait for it to end, or choose another --out") from None
    try:
        with suppress(OSError):  # on a full disk, the work itself will say so
            since = datetime.now().astimezone().isoformat(" ", "seconds")
            (folder / _HOLDER).write_text(
                f"process {os.getpid()} on {socket.gethostname()}, {work} since {since}", errors="replace"
            )
        remove_temporaries(folder)
        yield
    finally:
        (folder / _HOLDER).unlink(missing_ok=True)
        with suppress(OSError):  # Windows keeps an open file; filelock notices one that was removed under it
            (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for each in made:
                each.rmdir()
