"""Live sources, graded whether or not a page looks on."""

import logging
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from queue import Empty, Full, Queue
from typing import Any

import numpy as np

from streamer import Grader, GraderError, Reading, Report, Room, Settings

from .views import problem

WINDOW_S = 120  # of the board's timeline
STALE_S = 1.2  # an older grade is not the current one
RETRY_S = 5.0  # after a failure such as a full disk

log = logging.getLogger("demo")


class Watch:
    """One source. Its thread only leaves readings here, so no page can slow it."""

    settings = Settings(replay=True)

    def __init__(self, name: str, grader: Grader, source: Any, out: Path) -> None:
        self.name, self.grader, self._source, self._out = name, grader, source, out
        self.error = ""
        self.reported: Path | None = None  # the latest procedure's folder
        self._room: Room | None = None
        self._thread: threading.Thread | None = None
        self._closing, self._lock = threading.Event(), threading.Lock()
        self._latest: tuple[float, Reading] | None = None
        self._began: float | None = None  # the procedure under way; all times here are `time.monotonic`
        self._history: deque[tuple[float, str, int]] = deque()

    @property
    def running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def start(self) -> None:
        """Does nothing while it runs, so it never splits a procedure."""
        with self._lock:
            if not self.running:
                self._room, self.error = None, ""
                self._thread = threading.Thread(target=self._run, name="watch", daemon=True)
                self._thread.start()

    def end_procedure(self) -> tuple[Path, Report] | None:
        return self._room.end_procedure() if self._room else None

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()

    def board(self) -> dict[str, Any]:
        """`status` is the room's, or "failed", or for a connected one "silent", "between" or "procedure"."""
        with self._lock:
            now, latest, began, history = time.monotonic(), self._latest, self._began, list(self._history)
        status: str = "failed" if self.error else self._room.status if self._room else "connecting"
        reading = latest[1] if status == "connected" and latest and now - latest[0] < STALE_S else None
        if status == "connected":
            status = "silent" if reading is None else "procedure" if reading.in_procedure else "between"
        end_s = max(0 if began is None else now - began, WINDOW_S)
        return {
            "name": self.name,
            "model": self.grader.model,
            "status": status,
            "error": self.error,
            "reading": reading if status == "procedure" else None,
            "under_way": began is not None,
            "stretches": [] if began is None else stretches(history, now - began),
            "start_s": end_s - WINDOW_S,
            "end_s": end_s,
        }

    def _run(self) -> None:
        while not self._watch() and self._can_recover() and not self._closing.wait(RETRY_S):
            pass

    def _can_recover(self) -> bool:
        """A file would be graded from its start again and again."""
        return not any(map(os.path.isfile, self._source.values()))

    def _watch(self) -> bool:
        try:
            self.grader.watch(
                self._source,
                self._out,
                self.settings,
                on_frame=self._on_frame,
                on_report=self._on_report,
                on_room=self._on_room,
                stop=self._closing,
            )
        except Exception as error:
            if not self._closing.is_set() and (text := problem(error)) != self.error:
                self.error = text
                log.error("%s: %s", self.name, error)
            self._clear()
            return False
        return True

    def _on_room(self, room: Room) -> None:
        self._room, self.error = room, ""

    def _on_frame(self, reading: Reading) -> None:
        with self._lock:
            self._latest = (now := time.monotonic()), reading
            if not reading.in_procedure:
                self._began = None
                return
            if self._began is None:
                self._began = now
                self._history.clear()
            self._history.append((now - self._began, reading.state, -1 if reading.grade is None else reading.grade))
            while self._history[0][0] < self._history[-1][0] - WINDOW_S:
                self._history.popleft()

    def _on_report(self, folder: Path, _: Report) -> None:
        self.reported = folder
        self._clear()

    def _clear(self) -> None:
        """Nothing of one patient stays on the board for the next."""
        with self._lock:
            self._latest = self._began = None


class Camera(Watch):
    """A browser's frames. It waits out a reload, and ends its procedure when the page has gone for good."""

    settings = Settings(fps=None)

    def __init__(self, grader: Grader, out: Path, on_end: Callable[[str], None]) -> None:
        self._arrived: Queue[np.ndarray] = Queue(2)
        self._stopped, self._on_end = threading.Event(), on_end
        super().__init__("This browser's camera", grader, self._frames(), out)

    def add(self, frame: np.ndarray) -> None:
        if self._stopped.is_set() or not self.running:
            raise GraderError("the camera was stopped")
        with suppress(Full):
            self._arrived.put_nowait(frame)

    def stop(self) -> None:
        """Unlike `close`, this completes the procedure."""
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _frames(self) -> Iterator[np.ndarray]:
        seen = time.monotonic()
        while not self._stopped.is_set() and time.monotonic() - seen < self.settings.split_s:
            with suppress(Empty):
                yield self._arrived.get(timeout=0.1)
                seen = time.monotonic()

    def _run(self) -> None:
        self._watch()
        self._stopped.set()
        self._on_end(self.error)


def stretches(history: list[tuple[float, str, int]], now_s: float) -> list[tuple[float, float, str, int]]:
    """Start, end, state and grade. A reading holds until the next only if that came in time; the rest is a gap."""
    found: list[tuple[float, float, str, int]] = []
    for (start_s, state, grade), (next_s, *_) in pairwise([*history, (now_s, "", -1)]):
        end_s = next_s if next_s - start_s < STALE_S else start_s + 0.2
        for part in ((start_s, end_s, state, grade), (end_s, next_s, "gap", -1)):
            if found and found[-1][2:] == part[2:] and math.isclose(found[-1][1], part[0]):
                found[-1] = (found[-1][0], *part[1:])
            elif part[1] > part[0]:
                found.append(part)
    return found
