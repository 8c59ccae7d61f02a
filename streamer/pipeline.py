"""A frame's journey, the same for recordings, feeds, stills and evaluation:

decode -> find the picture -> exposure -> network (state, grade, heat) -> freezes -> smooth and log -> reports
"""

import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from .frame import Frame
from .model.loaded import Model, frames_in
from .parallel import batched, parallel_map
from .picture.card_batches import cut_out_on_card
from .picture.exposure import exposure_fault
from .picture.freeze import FreezeDetector
from .picture.views import PictureFollower
from .record.folder import refuse_to_overwrite
from .record.lock import holding
from .record.writer import Reading, RunWriter
from .reports.publish import finish
from .reports.report import Report
from .settings import Settings
from .sources.decoder import Decoded
from .sources.recording import Recording
from .states import READABLE


def grade_frames(model: Model, frames: Iterable[Frame], live: bool = False) -> Generator[Frame, None, None]:
    """Cut out, gate and grade, in order. A live frame waits for no other; a file's fill batches, on every core."""

    def graded(batch: list[Frame]) -> list[Frame]:
        batch, on_card = cut_out_on_card(batch, side := model.bundle.preparation.picture_size)
        return model.classify([cut_out(frame, side) for frame in batch], on_card)

    batches = batched(frames, 1 if live else model.backend.batch)
    with closing(
        (graded(batch) for batch in batches) if live else parallel_map(graded, batches, model.threads)
    ) as done:
        for batch in done:
            yield from batch


def cut_out(frame: Frame, side: int) -> Frame:
    if frame.view is None:
        return frame
    if (square := frame.view.square(side) if frame.square is None else frame.square) is None:
        return frame._replace(state="damaged")
    return frame._replace(square=square, state=exposure_fault(square) or READABLE)


def grade_video(
    model: Model, name: str, decoded: Iterable[Decoded], settings: Settings, live: bool = False
) -> Generator[Frame, None, None]:
    """Moving pictures: the picture is followed from frame to frame, and may be frozen."""
    follow, is_frozen = PictureFollower(name, settings.crop), FreezeDetector()
    frames = (Frame(each.time_s, follow(each), each.state, received=each.received) for each in decoded)
    with closing(grade_frames(model, frames, live)) as graded:
        for frame in graded:
            frozen = frame.square is not None and is_frozen(frame.square, frame.time_s)
            yield frame._replace(state="frozen", prediction=None) if frozen and frame.prediction else frame


def analyse_recording(
    model: Model,
    recording: Recording,
    out: Path,
    settings: Settings,
    on_frame: Callable[[Reading], None],
    stop: threading.Event,
) -> Report:
    """A recording, from its first frame to its report."""
    with recording, holding(out, f"grading {recording.name}"):
        refuse_to_overwrite(out, settings.overwrite)
        recording.start_hashing()
        model = model.for_job(frames_in((recording.length_s or 0) - settings.start_s, settings.fps))
        with closing(RunWriter(out, recording.name, model, settings, recording.length_s)) as writer:
            with closing(grade_video(model, recording.label, recording, settings)) as frames:
                for frame in frames:
                    writer.metadata.decoded = recording.decoded
                    on_frame(writer.add(frame))
                    if interrupted := stop.is_set():
                        break
            writer.metadata = replace(writer.metadata, **recording.outcome(interrupted))
            return finish(writer)
