"""Get recordings ready for the review's player. That can take minutes, so the page asks until one is."""

import shutil
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from streamer import Procedure

KEPT = 8  # recordings; an older one's copy is removed


@dataclass
class Player:
    copy: Path
    stamps: object  # of the recording's files, when they were checked
    ready: Future[Path] = field(default_factory=Future)
    stop: threading.Event = field(default_factory=threading.Event)
    share: float = 0.0


class Players:
    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="uc-grader-"))
        self._pool, self._lock = ThreadPoolExecutor(KEPT, "player"), threading.RLock()
        self._players: dict[str, Player] = {}  # the latest in use last
        self._made = 0

    def of(self, id: str, procedure: Procedure) -> Player:
        stamps = [_stamp(Path(path)) for path in procedure.metadata.source_paths]
        with self._lock:
            if id in self._players and self._players[id].stamps != stamps:
                self.forget(id)
            self._players[id] = player = self._players.pop(id, None) or self._prepare(procedure, stamps)
            for old in list(self._players)[:-KEPT]:
                self.forget(old)
        return player

    def forget(self, id: str) -> None:
        with self._lock:
            if player := self._players.pop(id, None):
                player.stop.set()
                player.ready.add_done_callback(lambda _: player.copy.unlink(missing_ok=True))

    def give_up(self, id: str) -> None:
        """A reader has moved on, so a conversion that isn't finished must not slow the next."""
        with self._lock:
            if id in self._players and not self._players[id].ready.done():
                self.forget(id)

    def close(self) -> None:
        for player in list(self._players.values()):
            player.stop.set()
        self._pool.shutdown(cancel_futures=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _prepare(self, procedure: Procedure, stamps: object) -> Player:
        self._made += 1
        player = Player(self._folder / f"{self._made}.mp4", stamps)

        def on_time(time_s: float) -> None:
            player.share = time_s / procedure.report.duration_s

        player.ready = self._pool.submit(procedure.playable, player.copy, on_time, player.stop)
        return player


def _stamp(path: Path) -> object:
    with suppress(OSError):
        return (status := path.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
