"""python -m benchmarks.scenes BUNDLE BOWEL PHOTOGRAPHS...

How a bundle's scene check scores stills of the bowel, and crops of each folder of photographs. It must have been fitted
on none of them. Only pictures that pass the gate's first step count.
"""

import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

from streamer.gate import READABLE, assess
from streamer.model.loaded import Model
from streamer.pixels import Pixels
from streamer.scenes import LIKELY, SURE
from streamer.sources.stills import read_picture, stills_below
from trainer.augment.degrade import SHIFTS

from .outside import SIDE, crops, views_of


def counts(model: Model, pictures: list[Pixels]) -> tuple[int, int, int]:
    """How many pass the first step, and how many of those are surely and likely scenes."""
    passed = [picture for picture in pictures if assess(picture) == READABLE]
    scores = views_of(model, passed)[:, 5] if passed else np.empty(0)
    return len(passed), int((scores > SURE).sum()), int((scores > LIKELY).sum())


def main(bundle: str, bowel: str, *photographs: str) -> None:
    model, rows = Model(bundle), []
    for folder in photographs:
        rng = np.random.default_rng(0)
        cropped = [crop for path in stills_below(Path(folder)) for crop in crops(path, rng)]
        rows.append([f"crops of {folder}", *counts(model, cropped)])
    stills = [read_picture(path, SIDE) for path in stills_below(Path(bowel))]
    rows.append([bowel, *counts(model, stills)])
    rows.append(["the same, shifted", *counts(model, [shift(still) for still in stills for shift in SHIFTS.values()])])
    print(tabulate(rows, ["pictures", "count", f"over {SURE}", f"over {LIKELY}"], "github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
