"""python -m benchmarks.clutter BUNDLE DATA FOLD...

Whether a grade holds through another scope's field of view, and with something lying over the picture. The bundle must
not have been trained on the folds: see `benchmarks.stand_in`. None of this is drawn by training's code.
"""

import sys
from collections.abc import Callable
from itertools import cycle

import cv2
import numpy as np
from tabulate import tabulate

from streamer.gate import READABLE, assess
from streamer.model.loaded import Model
from streamer.pixels import Pixels, resize
from streamer.sources.stills import crop_picture, read_picture
from trainer.augment import degrade
from trainer.evaluation.metrics import qwk

from .outside import SIDE, views_of
from .patches import seen_by
from .stand_in import stills_in

_y, _x = np.abs((np.mgrid[:SIDE, :SIDE] + 0.5) / SIDE - 0.5)


def _outside(picture: Pixels, depth: np.ndarray, level: int = 0) -> Pixels:
    """Cover where `depth` is positive."""
    cover = (0.5 + depth * SIDE).clip(0, 1)[..., None]
    return degrade.jpeg((picture * (1 - cover) + level * cover).astype(np.uint8), 85)


def _with_copy(picture: Pixels) -> Pixels:
    shown = picture.copy()
    shown[-80:-4, -80:-4] = resize(picture, 76, 76)
    return shown


def _with_forceps(picture: Pixels) -> Pixels:
    shaft = cv2.line(picture.copy(), (220, 256), (160, 150), (60, 60, 70), 26, cv2.LINE_AA)
    return cv2.line(shaft, (170, 168), (155, 140), (190, 190, 195), 22, cv2.LINE_AA)


def _with_arrows(picture: Pixels) -> Pixels:
    shown = cv2.arrowedLine(picture.copy(), (220, 70), (185, 105), (0, 0, 0), 3, cv2.LINE_AA, tipLength=0.35)
    return degrade.jpeg(cv2.arrowedLine(shown, (110, 150), (145, 125), (255, 255, 0), 3, cv2.LINE_AA, 0, 0.35), 85)


def _with_captions(picture: Pixels) -> Pixels:
    shown = resize(picture, 600, 500)
    for top in (40, 460, 485):
        cv2.putText(shown, "2026/01/02 12:03:44 SCOPE 1", (170, top), 0, 0.75, (255, 255, 255), 2, cv2.LINE_AA)
    return shown


CHANGES: dict[str, Callable[[Pixels], Pixels]] = {
    "none": lambda picture: picture,
    "a round field": lambda picture: _outside(picture, np.hypot(_x, _y) - 0.5),
    "a round field on white": lambda picture: _outside(picture, np.hypot(_x, _y) - 0.5, 255),
    "wider black corners": lambda picture: _outside(picture, _x + _y - 0.67),
    "a small copy in a corner": _with_copy,
    "mirrored": lambda picture: cv2.flip(picture, 1),  # HyperKvasir's real insets and text come into view
    "two arrows": _with_arrows,
    "forceps": _with_forceps,
    "a detector's box": lambda picture: cv2.rectangle(picture.copy(), (110, 70), (190, 150), (0, 255, 0), 2),
    "captions": _with_captions,
    "haze": lambda picture: cv2.convertScaleAbs(picture, alpha=0.7, beta=60),
}


def with_real_corners(pictures: list[Pixels], seen: np.ndarray) -> list[Pixels]:
    """Each gets the right-hand corners, edge included, of one of those whose black the model would see."""
    found = []
    for donor in pictures:
        _, parts = cv2.connectedComponents((donor.max(2) < 12).astype(np.uint8))
        black = np.isin(parts, parts[[1, -2], -2]) & (parts > 0)
        if (black & seen).sum() > 150 and not black[70:186, :200].any():  # or it has run into a dark lumen
            found.append((cv2.dilate(black.astype(np.uint8), np.ones((3, 3))), donor))
    return [cv2.copyTo(donor, mask, each.copy()) for each, (mask, donor) in zip(pictures, cycle(found), strict=False)]


def main(bundle: str, data: str, *folds: str) -> None:
    model, rows = Model(bundle), []
    stills = [still for still in stills_in(data, folds) if still.grade % 1 == 0]
    grades, pictures = np.array([each.grade for each in stills]), [read_picture(each.path, SIDE) for each in stills]
    changes = {name: map(change, pictures) for name, change in CHANGES.items()}
    real = with_real_corners(pictures, seen_by(model.bundle.preparation, SIDE))
    for name, frames in {**changes, **({"real corners of other stills": real} if real else {})}.items():
        shown = [resize(crop_picture(frame), SIDE, SIDE) for frame in frames]
        graded = views_of(model, shown)[:, :4].argmax(1)
        rows.append(
            {
                "change": name,
                "readable": f"{np.mean([assess(picture) == READABLE for picture in shown]):.1%}",
                "QWK": qwk(grades, graded),
                "QWK, grades 1-3": qwk(grades[grades > 0], graded[grades > 0]),
                "MES 2 or 3 graded 0": f"{(graded[grades >= 2] == 0).mean():.1%}",
                "MES 0 graded 2 or 3": f"{(graded[grades == 0] >= 2).mean():.1%}",
                "MES 3 graded 0 or 1": f"{(graded[grades == 3] <= 1).sum()} of {(grades == 3).sum()}",
            }
        )
    print(tabulate(rows, "keys", "github", floatfmt=".2f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
