"""python -m benchmarks.patches BUNDLE DATA FOLD...

How a model grades severe disease that fills only a part of the view. A patch of each MES 3 still in the folds is laid
over healthy stills, within what the model sees. Patches of healthy stills show what the seam alone does.
"""

import sys
from itertools import product

import cv2
import numpy as np
from tabulate import tabulate

from streamer.model.loaded import Model
from streamer.model.preparation import MUCOSA, Preparation
from streamer.pixels import Pixels
from streamer.sources.stills import read_picture

from .outside import SIDE, views_of
from .stand_in import stills_in

BACKGROUNDS = 4  # for each patch
ROWS = ((3, 1 / 2), (3, 1 / 4), (3, 1 / 8), (0, 1 / 2))  # the patch's grade, and its share of what is seen
SHAPES = ("middle", "side")
_SEAM = 0.04  # its width, as a share of the picture's side


def seen_by(preparation: Preparation, side: int) -> np.ndarray:
    """Which pixels of a picture reach the model."""
    rows, columns = (np.mgrid[:side, :side] + 0.5) / side
    left, top, right, bottom = preparation.crop
    _, visible = preparation.view(np.full((side, side, 3), MUCOSA, np.uint8), preparation.crop)
    down, across = (rows - top) / (bottom - top), (columns - left) / (right - left)
    inside = (np.minimum(down, across) >= 0) & (np.maximum(down, across) < 1)
    return inside & (visible[tuple((each % 1 * len(visible)).astype(int) for each in (down, across))] > 0)


def mask_of(shape: str, share: float, seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A disc near the middle of what is seen, or what lies beyond a straight line."""
    places = np.moveaxis(np.indices(seen.shape), 0, 2) / len(seen)
    if shape == "middle":
        distance = np.linalg.norm(places - places[seen].mean(0) - rng.uniform(-0.1, 0.1, 2), axis=2)
    else:
        angle = rng.uniform(0, 2 * np.pi)
        distance = places @ [np.cos(angle), np.sin(angle)]
    return (0.5 + (np.quantile(distance[seen], share) - distance) / _SEAM).clip(0, 1)


def composite(patch: Pixels, background: Pixels, mask: np.ndarray) -> Pixels:
    weights = mask.astype(np.float32)
    return cv2.blendLinear(patch, background, weights, 1 - weights)


def main(bundle: str, data: str, *folds: str) -> None:
    model, stills, rows = Model(bundle), stills_in(data, folds), []
    seen = seen_by(model.bundle.preparation, SIDE)
    pictures = {grade: [read_picture(each.path, SIDE) for each in stills if each.grade == grade] for grade in (0, 3)}
    for (grade, share), shape in product(ROWS, SHAPES):
        rng = np.random.default_rng(0)
        made = [
            composite(patch, pictures[0][index], mask_of(shape, share, seen, rng))
            for patch in pictures[grade][: len(pictures[3])]
            for index in rng.integers(len(pictures[0]), size=BACKGROUNDS)
        ]
        graded = views_of(model, made)[:, :4].argmax(1)
        rows.append([f"MES {grade}", share, shape, len(made), (graded == 0).mean(), (graded >= 2).mean()])
    print(tabulate(rows, ["patch", "of the view", "at", "pictures", "graded 0", "2 or 3"], "github", floatfmt=".1%"))


if __name__ == "__main__":
    main(*sys.argv[1:])
