"""python -m benchmarks.pigments BUNDLE DATA OTHER PHOTOGRAPHS FOLD...

What the gate calls dyed mucosa, mucosa in another light, and photographs, and how the stills that pass are graded. The
bundle has not seen the given folds of DATA: see `benchmarks.stand_in`. OTHER is a folder of another hospital's stills.
"""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from streamer.blood import LIT
from streamer.gate import READABLE, assess
from streamer.grades import GRADES
from streamer.model.loaded import Model
from streamer.pixels import Pixels
from streamer.sources.stills import read_picture, stills_below
from trainer.augment import degrade

from .outside import SIDE, all_crops, views_of
from .stand_in import stills_in

STATES = (READABLE, "dye", "other_light", "not_endoscope")
INDIGO = np.array([1, 0.3, 0.05])  # what it absorbs of each channel, as HyperKvasir's dyed frames show


def sprayed(picture: Pixels, rng: np.random.Generator, depth: float) -> Pixels:
    """Dye that lies in patches, and gathers in grooves and pits. The processor then restores the brightness."""
    red = np.log(picture[..., 0] + np.float32(20))
    grooves = cv2.GaussianBlur(red, (0, 0), 5) - cv2.GaussianBlur(red, (0, 0), 1)
    grooves = (grooves / (np.quantile(np.abs(grooves), 0.8) + 1e-6)).clip(-1.5, 2.5)
    patches, pits = (
        cv2.resize(rng.standard_normal((cells, cells)), red.shape[::-1], interpolation=cv2.INTER_CUBIC)
        for cells in (5, 64)
    )
    dyed = picture * np.exp(-depth * np.exp(0.35 * patches + 0.2 * grooves + 0.1 * pits)[..., None] * INDIGO)
    return np.asarray((dyed * picture.mean() / dyed.mean()).clip(0, 255), np.uint8)


def narrow_band(picture: Pixels, rng: np.random.Generator, green: float) -> Pixels:
    """Green light is shown as red, and violet light as green and blue. `green` is that channel's share of red."""
    red, band, blue = cv2.split(picture + np.float32(3))
    violet = blue * np.sqrt(blue / red)  # blood absorbs more of it than of blue
    bands, wanted = np.dstack([band, violet, violet]), np.array([1, green, green * rng.uniform(0.75, 0.95)])
    return np.asarray((bands * 110 * wanted / np.median(bands[red > LIT], 0)).clip(0, 255), np.uint8)


LOOKS: dict[str, Callable[[Pixels, np.random.Generator], Pixels]] = {
    "none": lambda picture, _: picture,
    "a thin spray of dye": partial(sprayed, depth=0.3),
    "a thick one": partial(sprayed, depth=0.7),
    "narrow bands, shown brown": partial(narrow_band, green=0.9),
    "narrow bands, shown green": partial(narrow_band, green=1.1),
    "35% less red, 35% more blue": lambda picture, _: degrade.tone(picture, (0.65, 1, 1.35)),
}


def states_of(pictures: Iterable[Pixels]) -> np.ndarray:
    return np.array([assess(picture) for picture in pictures])


def shares(*sets: np.ndarray) -> list[str]:
    return ["; ".join(f"{np.mean(states == state):.0%}" for states in sets) for state in STATES]


def main(bundle: str, data: str, other: str, photographs: str, *folds: str) -> None:
    model, rng = Model(bundle), np.random.default_rng(0)
    stills = [still for still in stills_in(data, folds) if still.grade in GRADES]
    grades, rows = np.array([still.grade for still in stills]), []
    paths = [still.path for still in stills], stills_below(Path(other))
    sites = [[read_picture(path, SIDE) for path in each] for each in paths]
    for name, look in LOOKS.items():
        ours, theirs = ([degrade.h264(look(picture, rng), 22) for picture in pictures] for pictures in sites)
        passed = (states := states_of(ours)) == READABLE
        errors = (views_of(model, ours)[:, :4].argmax(1) - grades)[passed]
        graded = [f"{np.mean(wrong):.0%}" if passed.any() else "" for wrong in (errors < 0, errors > 0)]
        rows.append([name, *shares(states, states_of(theirs)), *graded])
    scenes = states_of(crop for path in stills_below(Path(photographs)) for crop in all_crops(path, rng))
    rows.append(["crops of photographs", *shares(scenes)])
    print("Of DATA; of OTHER", tabulate(rows, ["look", *STATES, "graded too low", "too high"], "github"), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
