"""python -m benchmarks.screens BUNDLE DATA OTHER FOLD...

Whether the picture is found on a screen that shows more, and what that does to its grade. The bundle has not seen the
given folds of DATA: see `benchmarks.stand_in`. OTHER is a folder of another hospital's stills.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from streamer.gate import READABLE, assess
from streamer.model.loaded import Model
from streamer.picture.finding import THUMBNAIL, PictureTracker, find_picture
from streamer.picture.tissue import tissue_in
from streamer.pixels import WHOLE, Box, Pixels, resize
from streamer.sources.stills import read_picture, read_still, stills_below
from trainer.augment import degrade

from .healthy import FPS, animated
from .healthy import SIDE as VIEW
from .outside import SIDE, views_of
from .stand_in import stills_in

WIDTH, HEIGHT = 960, 540
SLACK = 0.03  # of the screen's side
PLAIN = ((0, 0, 0), (45, 45, 48), (235, 235, 235), (20, 50, 130), (20, 90, 90))
WARM = ((110, 20, 30), (230, 130, 30), (90, 60, 40), (240, 225, 200), (200, 190, 170), (90, 40, 90))
GAPS = (0, 1, 2, 4)  # pixels between two pictures
VIDEOS, VIEWS, DARK_S = 30, 12, 8

Place = tuple[int, int, int, int]  # left, top, width and height in pixels
Layout = Callable[[np.random.Generator, int], list[Place]]  # from a gap; the picture's place is the first


def _alone(rng: np.random.Generator, gap: int) -> list[Place]:
    height = int(rng.integers(380, HEIGHT))
    return [(int(rng.integers(290, 350)), int(rng.integers(HEIGHT - height)), round(1.12 * height), height)]


def _sub_screen(rng: np.random.Generator, gap: int) -> list[Place]:
    [(left, top, _, height)] = places = _alone(rng, gap)
    side = int(rng.integers(170, 250))
    wide = round(1.12 * side)
    return [*places, (left - gap - wide, top + int(rng.integers(100, height - side)), wide, side)]


def _strip(rng: np.random.Generator, gap: int) -> list[Place]:
    left, top, width, height = place = int(rng.integers(220, 280)), int(rng.integers(20)), 500, 420
    if rng.random() < 0.5:
        return [place, *((left + width + gap, top + 105 * row, 125, 105 - gap) for row in range(4))]
    return [place, *((left + 125 * column, top + height + gap, 125 - gap, 95) for column in range(4))]


def _grid(rng: np.random.Generator, gap: int) -> list[Place]:
    top, width = int(rng.integers(110, 150)), int(rng.integers(400, 480))
    cell = (WIDTH - 30 - width) // 3
    cells = [(20 + width + gap + cell * (n % 3), top + 126 * (n // 3), cell - gap, 126 - gap) for n in range(9)]
    return [(20, top, width, 378), *cells]


def _pair(rng: np.random.Generator, gap: int) -> list[Place]:
    width = int(rng.integers(540, 600))
    rest = WIDTH - 20 - width - gap
    return [(10, 110, width, 420), (10 + width + gap, int(rng.integers(110, 200)), rest, round(0.85 * rest))]


SCREENS: dict[str, tuple[Layout, Sequence[tuple[int, int, int]]]] = {
    "a black, grey, white or blue panel": (_alone, PLAIN),
    "a red, brown, beige or violet one": (_alone, WARM),
    "a sub-screen": (_sub_screen, PLAIN),
    "a strip of captures": (_strip, PLAIN + WARM),
    "a grid of them": (_grid, PLAIN + WARM),
    "a second, smaller view": (_pair, PLAIN),
}


def draw(places: Sequence[Place], pictures: Sequence[Pixels], colour: Sequence[int], fade: float = 0.0) -> Pixels:
    """The panel has a name at its upper left, and darkens downwards by the share `fade`."""
    column = np.linspace(1, 1 - fade, HEIGHT)[:, None, None] * np.array(colour)
    screen = np.repeat(column.astype(np.uint8), WIDTH, 1)
    for y in (25, 50, 75, 100):
        cv2.putText(screen, "ID 123456 NAME", (15, y), 0, 0.7, (255 * (max(colour) < 180),) * 3, 1, cv2.LINE_AA)
    for (left, top, width, height), picture in zip(places, pictures, strict=False):
        screen[top : top + height, left : left + width] = resize(picture, width, height)
    return screen


def box_at(place: Place) -> Box:
    left, top, width, height = place
    return Box(left / WIDTH, top / HEIGHT, (left + width) / WIDTH, (top + height) / HEIGHT)


def screen_of(
    name: str, captures: Sequence[Pixels], rng: np.random.Generator
) -> tuple[Callable[[Pixels], Pixels], Box]:
    """What puts a picture on a compressed screen of that kind, mirrored or not; and where."""
    layout, colours = SCREENS[name]
    places = layout(rng, int(rng.choice(GAPS)))
    others = [captures[index] for index in rng.integers(len(captures), size=len(places) - 1)]
    if rng.random() < 0.5:
        places = [(WIDTH - left - width, top, width, height) for left, top, width, height in places]
    colour, fade, grain = colours[int(rng.integers(len(colours)))], rng.choice([0, 0.5]), rng.choice([0, 4])

    def show(picture: Pixels) -> Pixels:
        screen = draw(places, [picture, *others], colour, fade)
        return degrade.h264(degrade.noise(screen, grain, int(rng.integers(2**31))), 24)

    return show, box_at(places[0])


def misses(found: Box, true: Box) -> tuple[bool, bool]:
    """Whether the box is too wide; and if not, whether it is too narrow."""
    outside = np.subtract(found, true) * (-1, -1, 1, 1)
    return bool(outside.max() > SLACK), bool(outside.max() <= SLACK < -outside.min())


def is_cut(still: Pixels) -> bool:
    """Whether a seam changes the box of a still that shows one picture."""
    small = resize(still, THUMBNAIL, THUMBNAIL)
    found = (find_picture(small) or WHOLE).pixels(THUMBNAIL, THUMBNAIL)
    return found != (tissue_in(small) or WHOLE.pixels(THUMBNAIL, THUMBNAIL))


def in_stills(model: Model, name: str, pictures: Sequence[Pixels]) -> list[float]:
    """The shares too wide and too narrow; and of the readable ones, those that the true box gives another grade."""
    rng, missed, ours, exact = np.random.default_rng(0), [], [], []
    for picture in pictures:
        show, true = screen_of(name, pictures, rng)
        missed.append(misses(found := find_picture(screen := show(picture)) or WHOLE, true))
        ours.append(resize(found.cut(screen), SIDE, SIDE))
        exact.append(resize(true.cut(screen), SIDE, SIDE))
    readable = np.array([assess(picture) == READABLE for picture in ours])
    grades, wanted = (views_of(model, each)[:, :4].argmax(1) for each in (ours, exact))
    return [*np.mean(missed, 0), (grades != wanted)[readable].mean()]


def looks_at(pictures: Sequence[Pixels], rng: np.random.Generator) -> list[Pixels]:
    """The frames that a tracker looks at, in a video that is animated from some of the pictures."""
    frames = animated([pictures[index] for index in rng.integers(len(pictures), size=VIEWS)], rng, hold=1)
    return list(islice(frames, 0, None, round(FPS * PictureTracker.EVERY_S)))


def in_video(name: str, pictures: Sequence[Pixels], videos: int = VIDEOS) -> list[float]:
    """The shares of time too wide and too narrow. Halfway, the picture is dark for a while, which isn't counted."""
    rng, missed = np.random.default_rng(0), []
    for _ in range(videos):
        (show, true), tracker = screen_of(name, pictures, rng), PictureTracker()
        views = looks_at(pictures, rng)
        views[len(views) // 2 : len(views) // 2] = [np.zeros_like(views[0])] * round(DARK_S / tracker.EVERY_S)
        for index, view in enumerate(views):
            tracker.look(show(view), index * tracker.EVERY_S)
            missed += [misses(tracker.box, true)] if view.any() else []
    return list(np.mean(missed, 0))


def main(bundle: str, data: str, other: str, *folds: str) -> None:
    paths = [still.path for still in stills_in(data, folds)], stills_below(Path(other))
    model, sites, rows = Model(bundle), [[read_picture(path, VIEW) for path in each] for each in paths], []
    for name in SCREENS:
        figures = ([*in_stills(model, name, pictures), *in_video(name, pictures)] for pictures in sites)
        rows.append([name, *(f"{ours:.0%}; {theirs:.0%}" for ours, theirs in zip(*figures, strict=True))])
    headings = [
        "beside the picture",
        "stills: too wide",
        "too narrow",
        "another grade",
        "video: too wide",
        "too narrow",
    ]
    print("Of DATA; of OTHER", tabulate(rows, headings, "github"), sep="\n")
    for name, change in (("as they are", np.asarray), ("in JPEG at quality 12", partial(degrade.jpeg, quality=12))):
        counts = (f"{sum(is_cut(change(read_still(path))) for path in each)} of {len(each)}" for each in paths)
        print(f"Stills that are cut, {name}:", "; ".join(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
