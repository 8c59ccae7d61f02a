"""python -m benchmarks.blur DATA OTHER FOLD...

The share of pictures that pass the gate's first step, by what the lens saw and how it was recorded. The pictures are
the given folds of DATA, and the stills below the folder OTHER.
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

from streamer.gate import READABLE, assess
from streamer.pixels import Pixels
from streamer.sources.stills import read_picture, stills_below
from trainer.augment import degrade

from .clutter import CHANGES
from .finished import Look
from .outside import SIDE
from .stand_in import stills_in


def red_out(picture: Pixels) -> Pixels:
    return (degrade.defocus(picture, 16) * (0.4, 0.2, 0.2) + (110, 30, 22)).astype(np.uint8)


VIEWS: dict[str, Look] = {
    "sharp": lambda picture: picture,
    "sharp and bloody": partial(degrade.tone, gains=(0.9, 0.4, 0.4)),
    "sharp, with forceps": CHANGES["forceps"],
    "sharp, in haze": CHANGES["haze"],
    "out of focus by 4 pixels": partial(degrade.defocus, sigma=4),
    "out of focus by 8 pixels": partial(degrade.defocus, sigma=8),
    "moved by 35 pixels": partial(degrade.motion_blur, pixels=35, degrees=30),
    "pushed closer by half": partial(degrade.zoom_blur, zoom=0.5),
    "red-out": red_out,
    "red-out, with forceps": lambda picture: CHANGES["forceps"](red_out(picture)),
}
RECORDERS: dict[str, Look] = {
    "clean": lambda picture: picture,
    "grain": partial(degrade.noise, sigma=3),
    "grain, H.264": lambda picture: degrade.h264(degrade.noise(picture, 3), 22),
    "JPEG": partial(degrade.jpeg, quality=40),
}


def readable(pictures: Sequence[Pixels], view: Look, recorder: Look) -> float:
    return float(np.mean([assess(recorder(view(picture))) == READABLE for picture in pictures]))


def main(data: str, other: str, *folds: str) -> None:
    paths = [still.path for still in stills_in(data, folds)], stills_below(Path(other))
    sets = [[read_picture(path, SIDE) for path in each] for each in paths]
    rows = [
        [
            name,
            *("; ".join(f"{readable(each, view, recorder):.0%}" for each in sets) for recorder in RECORDERS.values()),
        ]
        for name, view in VIEWS.items()
    ]
    print("Readable: of DATA; of OTHER", tabulate(rows, ["view", *RECORDERS], "github"), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
