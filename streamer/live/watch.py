"""The live loop: fill a batch from the rooms in turn, grade it, hand the results back."""

import logging
import math
import threading
import time
from collections import deque

from streamer.errors import GraderError, describe
from streamer.model.backends.base import Backend
from streamer.picture.preprocess import Sample, classify

from .room import Room

BATCH_BUDGET_S = 0.04  # a batch is kept small enough to be graded in this time, so no frame waits long behind one

log = logging.getLogger("streamer")


def watch(
    backend: Backend, rooms: list[Room], wake: threading.Event, stop: threading.Event, duration_s: float | None
) -> None:
    """Until every source has ended, `stop` is set or the time is up. A room that fails doesn't end the others."""
    deadline = time.perf_counter() + (duration_s or math.inf)
    turn, frame_s, problems = deque(rooms), BATCH_BUDGET_S, ["interrupted"]
    try:
        while turn and not stop.is_set() and time.perf_counter() < deadline:
            wake.clear()
            batch = _fill(turn, min(backend.batch, max(1, int(BATCH_BUDGET_S / frame_s))))
            began, count = time.perf_counter(), sum(sample.prepared is not None for _, sample, _ in batch)
            classify(backend, [sample for _, sample, _ in batch])
            if count:
                frame_s += 0.3 * ((time.perf_counter() - began) / count - frame_s)
            for room, sample, received in batch:
                room.deliver(sample, received)
            for room in [room for room in turn if room.finished]:
                turn.remove(room)
                room.close([])
                if room.error and len(rooms) > 1:
                    log.error("%s: %s", room.name, describe(room.error))
            if not batch:
                wake.wait(0.1)
        problems = problems if stop.is_set() else []
    finally:
        for room in turn:
            room.close(problems)
        for room in turn:
            room.feed.join(1.0)  # for its recording to be closed
    errors = [room.error for room in rooms if room.error]
    if bugs := [error for error in errors if not isinstance(error, GraderError)]:
        raise bugs[0]
    if len(errors) == len(rooms):
        raise errors[0]


def _fill(turn: deque[Room], size: int) -> list[tuple[Room, Sample, float]]:
    """One frame a room, round and round, of those that are there now. Nothing waits for a batch to fill."""
    batch: list[tuple[Room, Sample, float]] = []
    empty = 0
    while len(batch) < size and empty < len(turn):
        room = turn[0]
        turn.rotate(-1)
        if taken := room.take():
            batch.append((room, *taken))
        empty = 0 if taken else empty + 1
    return batch
