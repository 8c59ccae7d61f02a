"""A recording's journey: decode, sample, find the picture, gate, batch, classify, drop scenes, smooth, log, report."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from .errors import GraderError
from .model.loaded import Model
from .model.preparation import Preparation
from .picture.preprocess import Intake, Sample, classify
from .pixels import Pixels
from .record.writer import Reading, Run, refuse_to_overwrite
from .reports.report import Report
from .scenes import SceneGate
from .settings import Settings
from .sources.clock import Sampler
from .sources.container import open_source
from .sources.decoder import Decoder
from .sources.source import Source

T = TypeVar("T")


class MissingEnd(GraderError):
    """A recording that was needed whole stops early."""


def analyse_recording(
    model: Model,
    source: Source,
    out: Path,
    settings: Settings,
    on_frame: Callable[[Reading], None],
    stop: threading.Event,
) -> Report:
    with open_source(source, settings) as opened:
        refuse_to_overwrite(out, settings)
        decoder, sampler, scenes = Decoder(opened), Sampler(settings.fps), SceneGate()
        intake = Intake(source.address, model.bundle.preparation, settings, decoder.pixel_aspect)
        samples = (intake(time_s, frame) for time_s, frame in decoder if sampler.takes(time_s))

        with closing(Run(out, source.name, model, settings, decoder.length_s)) as run:
            with closing(_ahead(_batches(samples, model.backend.batch))) as batches:
                for batch in batches:
                    classify(model.backend, batch)
                    run.facts.decoded = decoder.decoded
                    for sample in batch:
                        on_frame(run.add(scenes(sample)))
                    if stop.is_set():
                        run.facts.problems.append("interrupted")
                        break
                else:
                    run.facts.end_s = decoder.end_s

            if not decoder.decoded:
                raise GraderError(f"{source.address}: none of its frames can be decoded")
            run.facts.decoded, run.facts.damaged = decoder.decoded, decoder.damaged
            run.facts.problems = run.facts.problems or decoder.problems()
            return run.finish()


def gated_samples(video: Path, preparation: Preparation, fps: float, whole: bool = False) -> Iterator[Sample]:
    """The journey's first half alone."""
    settings, sampler = Settings(pictures=False), Sampler(fps)
    with open_source(Source.file(video), settings) as opened:
        decoder, intake = Decoder(opened), Intake(str(video), preparation, settings)
        yield from (intake(time_s, frame) for time_s, frame in decoder if sampler.takes(time_s))
        if whole and (why := decoder.missing_end()):
            raise MissingEnd(why)


def prepared_frames(
    video: Path, preparation: Preparation, fps: float, whole: bool = False
) -> Iterator[tuple[float, Pixels]]:
    """A recording's readable frames as a model would get them."""
    samples = gated_samples(video, preparation, fps, whole)
    return ((sample.time_s, sample.prepared) for sample in samples if sample.prepared is not None)


def _batches(samples: Iterable[Sample], size: int) -> Iterator[list[Sample]]:
    """Lists that hold `size` readable samples, or few enough unreadable ones that the log keeps moving."""
    batch: list[Sample] = []
    readable = 0
    for sample in samples:
        batch.append(sample)
        readable += sample.prepared is not None
        if readable == size or len(batch) == 2 * size:
            yield batch
            batch, readable = [], 0
    if batch:
        yield batch


def _ahead(items: Iterable[T], depth: int = 4) -> Generator[T, None, None]:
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
