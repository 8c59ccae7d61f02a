"""The recording again, cropped to the endoscope picture, with the grade and the timeline drawn on."""

import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor

from streamer.gate import REASONS
from streamer.grades import COLOURS, INKS, NAMES
from streamer.picture.shrink import Shrinker
from streamer.pixels import Pixels
from streamer.record.log import Log
from streamer.settings import Settings
from streamer.sources.clock import Sampler
from streamer.sources.container import open_source
from streamer.sources.decoder import Decoder
from streamer.sources.source import Source

from .encoder import browser_video
from .publish import ANNOTATED, load_run
from .warnings import clock

SIDE, BANNER, STRIP = 512, 48, 48
FPS = 15


def annotate(
    video: Path,
    folder: Path,
    settings: Settings,
    on_time: Callable[[float], None] = lambda time_s: None,
    stop: threading.Event | None = None,
) -> Path:
    """Its times are the frame log's, whatever the recording's own were. `stop` ends it early."""
    log, _ = load_run(folder)
    strip, sampler = _timeline(log), Sampler(FPS)
    source = Source.file(video)
    with (
        open_source(source, settings) as opened,
        browser_video(folder / ANNOTATED, SIDE, BANNER + SIDE + STRIP) as write,
    ):
        decoder = Decoder(opened)
        shrinker = Shrinker(source.address, settings.crop, decoder.pixel_aspect)
        for time_s, frame in decoder:
            if time_s >= log.duration_s or (stop and stop.is_set()):
                break
            if not sampler.takes(time_s):
                continue
            shrinker.follow(frame, time_s)
            row = max(int(np.searchsorted(log.times, time_s + 1e-3)) - 1, 0)
            view = np.zeros((SIDE, SIDE, 3), np.uint8)
            if shrinker.found or log.grades[row] >= 0:  # until then the frame may be all patient panel
                picture = shrinker.to_scale(frame, SIDE)
                top, left = ((SIDE - side) // 2 for side in picture.shape[:2])
                view[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
            cursor = round(time_s / log.duration_s * SIDE)
            marked = cv2.line(strip.copy(), (cursor, 0), (cursor, STRIP), (180, 77, 18), 3)
            write(np.vstack([_banner(log.states[row], int(log.grades[row]), time_s), view, marked]), time_s)
            on_time(time_s)
    return folder / ANNOTATED


def _banner(state: str, grade: int, time_s: float) -> Pixels:
    paper, ink = map(ImageColor.getrgb, (COLOURS[grade], INKS[grade]) if grade >= 0 else ("#e4e7eb", "#111111"))
    banner = np.full((BANNER, SIDE, 3), paper, np.uint8)
    text = f"MES {grade}  {NAMES[grade]}" if grade >= 0 else REASONS.get(state, state)
    cv2.putText(banner, text, (10, 33), cv2.FONT_HERSHEY_SIMPLEX, 0.85, ink, 2, cv2.LINE_AA)
    for line, y in ((clock(time_s), 20), ("research use only", 39)):
        cv2.putText(banner, line, (SIDE - 128, y), cv2.FONT_HERSHEY_SIMPLEX, 0.42, ink, 1, cv2.LINE_AA)
    return banner


def _timeline(log: Log) -> Pixels:
    strip = np.full((STRIP, SIDE, 3), 255, np.uint8)
    for start_s, end_s, _, grade in sorted(log.stretches(), key=lambda stretch: stretch[3]):
        left, right = (int(seconds / log.duration_s * SIDE) for seconds in (start_s, end_s))
        top = STRIP * (3 - grade) // 4 if grade >= 0 else 0
        strip[top:, left : max(right, left + 1)] = ImageColor.getrgb(COLOURS[grade] if grade >= 0 else "#d3d8de")
    return strip
