"""Write files so that a crash leaves the old version or the new one; find files below a folder."""

import hashlib
import json
import logging
import os
import re
import uuid
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import GraderError

# What file servers and operating systems keep beside a user's files: previews, snapshots and recycle bins.
_NO_DATA = re.compile(
    r"@eaDir|@Recycle|@Recently-Snapshot|@__thumb|@Transcode|@tmp|#recycle|#snapshot|~snapshot|\$RECYCLE\.BIN|RECYCLE[RD]"
    r"|System Volume Information|Network Trash Folder|Temporary Items|lost\+found|__MACOSX",
    re.IGNORECASE,
)

log = logging.getLogger("streamer")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds."""
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporaries(folder: Path) -> None:
    """What a killed process left. Only the holder of the folder's lock may call this."""
    for path in folder.glob(".partial-*"):
        path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def to_json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def write_json(path: Path, value: object) -> None:
    write_text(path, to_json(value))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise GraderError(f"{path}: not valid JSON ({error})") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_below(
    folder: Path, suffixes: Collection[str] | None = None, passed_over: Counter[str] | None = None
) -> list[Path]:
    """Files with these suffixes in any letter case, through links too. `passed_over` counts the others by cause."""
    if not folder.is_dir():
        raise GraderError(f"{folder}: no such folder")
    found, visited, counts = [], set(), Counter() if passed_over is None else passed_over
    pending = deque([folder])
    while pending:
        if (real := (current := pending.popleft()).resolve()) in visited:  # a link may lead back up
            continue
        visited.add(real)
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except PermissionError:
            counts["in folders that can't be read"] += 1
            log.warning("%s: can't be read, so what it holds is left out", current)
            continue
        for entry in entries:
            if entry.name.startswith(".") or _NO_DATA.fullmatch(entry.name):
                inside = (
                    sum(len(names) for _, _, names in os.walk(entry))
                    if passed_over is not None and entry.is_dir()
                    else 1
                )
                counts["hidden, or among previews and deleted files"] += inside
            elif entry.is_dir():  # links last, so that a folder is known by its own name
                (pending.append if entry.is_symlink() else pending.appendleft)(Path(entry))
            elif suffixes is None or Path(entry).suffix.lower() in suffixes:
                found.append(Path(entry))
    return sorted(found)
