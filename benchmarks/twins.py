"""python -m benchmarks.twins DATA OTHER FOLD...

Screens that show each picture twice, once with raised contrast: whether one view is found, and the other is noticed.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from streamer.picture.finding import PictureTracker, find_picture, twin_of
from streamer.pixels import WHOLE, Box, Pixels
from streamer.procedure.rule import Rule
from streamer.sources.stills import read_picture, stills_below
from trainer.augment import degrade

from .healthy import SIDE
from .screens import GAPS, HEIGHT, VIDEOS, WIDTH, box_at, draw, looks_at, misses
from .stand_in import stills_in

FIELDS = {
    "square": np.ones((SIDE, SIDE, 1), np.uint8),
    "round": cv2.circle(np.zeros((SIDE, SIDE, 1), np.uint8), (SIDE // 2, SIDE // 2), SIDE // 2, (1,), -1),
}


def twin_screen(field: str, rng: np.random.Generator) -> tuple[Callable[[Pixels], Pixels], list[Box]]:
    """What puts a picture on a compressed screen twice; and where."""
    gap, height = int(rng.choice(GAPS)), int(rng.integers(380, HEIGHT + 1))
    width = int(rng.integers(380, (WIDTH - gap) // 2 + 1))
    left, top = (WIDTH - gap) // 2 - width, (HEIGHT - height) // 2
    places = [(left + (width + gap) * int(side), top, width, height) for side in rng.permutation(2)]

    def show(picture: Pixels) -> Pixels:
        enhanced = cv2.addWeighted(picture, 2, cv2.blur(picture, (25, 25)), -1, 0)
        return degrade.h264(draw(places, [view * FIELDS[field] for view in (picture, enhanced)], (0, 0, 0)), 24)

    return show, list(map(box_at, places))


def is_one_of(found: Box, views: Sequence[Box]) -> bool:
    return any(not any(misses(found, view)) for view in views)


def in_stills(field: str, pictures: Sequence[Pixels]) -> list[float]:
    """The shares in which the box is one view's, and in which the other is noticed."""
    rng, results = np.random.default_rng(0), []
    for picture in pictures:
        show, views = twin_screen(field, rng)
        found = find_picture(screen := show(picture)) or WHOLE
        results.append((is_one_of(found, views), twin_of(screen, found) is not None))
    return list(np.mean(results, 0))


def in_video(field: str, pictures: Sequence[Pixels], videos: int = VIDEOS) -> list[float]:
    """The share of time in which the box is one view's, and of videos that show the other for long enough to warn."""
    rng, right, warned = np.random.default_rng(0), [], []
    for _ in range(videos):
        (show, views), tracker, twinned_s = twin_screen(field, rng), PictureTracker(), 0.0
        for index, frame in enumerate(looks_at(pictures, rng)):
            tracker.look(show(frame), index * tracker.EVERY_S)
            right.append(is_one_of(tracker.box, views))
            twinned_s += tracker.EVERY_S * bool(tracker.twin)
        warned.append(twinned_s >= Rule().sustain_s)
    return [float(np.mean(right)), float(np.mean(warned))]


def main(data: str, other: str, *folds: str) -> None:
    paths = [still.path for still in stills_in(data, folds)], stills_below(Path(other))
    sites, rows = [[read_picture(path, SIDE) for path in each] for each in paths], []
    for field in FIELDS:
        figures = ([*in_stills(field, pictures), *in_video(field, pictures)] for pictures in sites)
        rows.append([field, *(f"{ours:.0%}; {theirs:.0%}" for ours, theirs in zip(*figures, strict=True))])
    headings = ["field", "stills: one view", "other noticed", "video: time on one view", "warned"]
    print("Of DATA; of OTHER", tabulate(rows, headings, "github"), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
