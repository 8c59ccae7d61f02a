"""Keep the decoder, the host's work on pictures and the model busy at the same time."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """`itertools.batched`, which Python 3.11 lacks."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def parallel_map(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """In order. The items are drawn in a thread of their own, a few ahead."""
    with (
        ThreadPoolExecutor(threads, "work") as pool,
        closing(ahead((pool.submit(work, each) for each in items), threads)) as futures,
    ):
        for future in futures:
            yield future.result()


def ahead(items: Iterable[T], depth: int) -> Generator[T, None, None]:
    """Iterate in a thread, a few items ahead. Its error is raised here, and closing waits for it to end."""
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(depth)
    closed = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item,))
                if closed.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=produce, name="decode", daemon=True)
    thread.start()
    try:
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            yield message[0]
    finally:
        closed.set()
        while not ready.empty():  # a full queue would hold the thread
            ready.get()
        thread.join()  # the container must not be closed under it
