"""A run's recording, where it is still on disk, in a form that browsers play."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

from streamer.errors import GraderError
from streamer.picture.views import VideoView
from streamer.pixels import WHOLE, resize
from streamer.reports.run import StoredRun
from streamer.settings import Settings
from streamer.sources.container import declared_length_s, open_source
from streamer.sources.dicom import is_dicom
from streamer.sources.encoder import browser_video
from streamer.sources.recording import Recording
from streamer.sources.source import Source

LONGEST_SIDE, FPS = 1280, 30  # of a copy
_IN_STEP_S = 0.25


def parts_of(run: StoredRun) -> list[Path]:
    """Recorders use their file names again, so the bytes are checked: another patient's video must never play."""
    metadata = run.metadata
    if not (parts := [Path(path) for path in metadata.source_paths]):
        raise GraderError("no recording was kept with these results")
    if not all(part.is_file() for part in parts):
        raise GraderError("the recording is no longer where it was graded")
    if metadata.source_sha256:
        digest = hashlib.sha256()
        for part in parts:
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        same = digest.hexdigest() == metadata.source_sha256
    else:  # an interrupted run has no hash
        started = datetime.fromisoformat(metadata.started).timestamp() + 1  # it is given in whole seconds
        same = all(max(part.stat().st_ctime, part.stat().st_mtime) <= started for part in parts)
    if not same:
        raise GraderError("the recording has changed since it was graded")
    return parts


def playable(run: StoredRun, copy: Path, on_time: Callable[[float], None], stop: threading.Event) -> Path:
    parts = parts_of(run)
    if len(parts) == 1 and _plays_as_it_is(parts[0], run.report.duration_s):
        return parts[0]
    with ExitStack() as stack:
        write, size = None, (0, 0)
        for each in stack.enter_context(Recording(parts, Settings(fps=FPS, end_s=run.report.duration_s))):
            if stop.is_set():
                raise GraderError("the recording's conversion was stopped")
            if each.pixels:
                longest = min(max(each.pixels.width, each.pixels.height), LONGEST_SIDE)
                picture = VideoView(each.pixels, WHOLE, each.pixel_aspect).to_scale(longest)
                if write is None:
                    size = (picture.shape[1] & ~1, picture.shape[0] & ~1)
                    write = stack.enter_context(browser_video(copy, *size, crf=20))
                write(picture if picture.shape[1::-1] == size else resize(picture, *size), each.time_s)
                on_time(each.time_s)
    if write is None:
        raise GraderError("none of the recording's frames can be decoded")
    return copy


def _plays_as_it_is(path: Path, duration_s: float) -> bool:
    """H.264 in an MP4 that is as long as the timeline, so that a time in one is the same time in the other."""
    with suppress(GraderError), open_source(Source.file(path), Settings()) as opened:
        container, codec = opened.container, opened.stream.codec_context
        return (
            not is_dicom(path)
            and container.format.name.startswith("mov")
            and len(container.streams.video) == 1
            and (codec.name, codec.pix_fmt) in (("h264", "yuv420p"), ("h264", "yuvj420p"))
            and (opened.stream.start_time or 0) * float(opened.stream.time_base or 0) < _IN_STEP_S
            and abs((declared_length_s(container, opened.stream) or 0) - duration_s) < _IN_STEP_S
        )
    return False
