"""The recording again, cropped to the endoscope picture, with the grade and the timeline drawn on."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor

from streamer.clock import clock
from streamer.grades import COLOURS, INKS, NAMES
from streamer.parallel import parallel_map
from streamer.picture.views import PictureFollower, VideoView
from streamer.pixels import Pixels
from streamer.procedure.timeline import Timeline
from streamer.record.folder import ANNOTATED
from streamer.record.lock import holding
from streamer.settings import Settings
from streamer.sources.encoder import browser_video
from streamer.sources.recording import Recording
from streamer.states import OUTSIDE, REASONS

from .run import StoredRun

SIDE, BANNER, STRIP = 512, 48, 48
FPS = 15


class _Stopped(Exception):
    """Leaves the encoder's block without keeping its file: a cut video would look whole."""


def annotate(
    parts: Sequence[Path],
    folder: Path,
    settings: Settings,
    on_time: Callable[[float], None] = lambda time_s: None,
    stop: threading.Event | None = None,
) -> Path | None:
    """Its times are the frame log's, whatever the recording's own were. None if `stop` ends it early."""
    timeline, recording = StoredRun(folder).timeline, Recording(parts, replace(settings, fps=FPS))
    strip, shown, follow = _strip(timeline), _in_the_body(timeline), PictureFollower(recording.label, settings.crop)

    def views() -> Iterator[tuple[float, VideoView | None]]:
        for each in takewhile(lambda each: each.time_s < timeline.duration_s, recording):
            yield each.time_s, follow(each)

    def drawn(timed: tuple[float, VideoView | None]) -> tuple[Pixels, float]:
        time_s, view = timed
        row, canvas = (
            max(int(np.searchsorted(timeline.times, time_s + 1e-3)) - 1, 0),
            np.zeros((SIDE, SIDE, 3), np.uint8),
        )
        # A frame between two analysed ones may show what either does. With no picture found it may be all panel.
        between = time_s > timeline.times[row] + 1e-3 and row + 1 < len(shown)
        if view and shown[row] and shown[row + between] and (view.found or timeline.readable[row]):
            picture = view.to_scale(SIDE)
            top, left = ((SIDE - side) // 2 for side in picture.shape[:2])
            canvas[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
        cursor = round(time_s / timeline.duration_s * SIDE)
        marked = cv2.line(strip.copy(), (cursor, 0), (cursor, STRIP), (17, 17, 17), 3)
        banner = _banner(timeline.states[row], int(timeline.grades[row]), clock(time_s))
        return np.vstack([banner, canvas, marked]), time_s

    with (
        suppress(_Stopped),
        recording,
        holding(folder, "making the annotated video"),
        browser_video(folder / ANNOTATED, SIDE, BANNER + SIDE + STRIP) as write,
        closing(parallel_map(drawn, views(), 2)) as frames,
    ):
        for pixels, time_s in frames:
            if stop and stop.is_set():
                raise _Stopped
            write(pixels, time_s)
            on_time(time_s)
        return folder / ANNOTATED
    return None


def _in_the_body(timeline: Timeline) -> np.ndarray:
    """A room that is blurred or burnt out isn't known for one, so such frames count as their neighbours do."""
    outside = np.isin(timeline.states, list(OUTSIDE))
    room, rows = timeline.states == "not_endoscope", np.arange(len(timeline.times))
    known = room | np.isin(timeline.states, ("readable", "frozen"))
    before = np.maximum.accumulate(np.where(known, rows, 0))
    after = np.minimum.accumulate(np.where(known, rows, rows[-1])[::-1])[::-1]
    return ~(outside | room[before] | room[after])


@lru_cache(maxsize=8)
def _banner(state: str, grade: int, time: str) -> Pixels:
    paper, ink = map(ImageColor.getrgb, (COLOURS[grade], INKS[grade]) if grade >= 0 else ("#e4e7eb", "#111111"))
    banner = np.full((BANNER, SIDE, 3), paper, np.uint8)
    text = f"MES {grade}  {NAMES[grade]}" if grade >= 0 else REASONS.get(state, state)
    cv2.putText(banner, text, (10, 33), cv2.FONT_HERSHEY_SIMPLEX, 0.85, ink, 2, cv2.LINE_AA)
    for line, y in ((time, 20), ("research use only", 39)):
        cv2.putText(banner, line, (SIDE - 128, y), cv2.FONT_HERSHEY_SIMPLEX, 0.42, ink, 1, cv2.LINE_AA)
    return banner


def _strip(timeline: Timeline) -> Pixels:
    strip = np.full((STRIP, SIDE, 3), 255, np.uint8)
    for start_s, end_s, _, grade in sorted(timeline.stretches(), key=lambda stretch: stretch[3]):
        left, right = (int(seconds / timeline.duration_s * SIDE) for seconds in (start_s, end_s))
        top = STRIP * (3 - grade) // 4 if grade >= 0 else 0
        strip[top:, left : max(right, left + 1)] = ImageColor.getrgb(COLOURS[grade] if grade >= 0 else "#d3d8de")
    return strip
