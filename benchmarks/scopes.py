"""python -m benchmarks.scopes RUN DATA HEALTHY

Whether a grade holds through other scopes and processors, before and after the last phase of a finished run. Each
fold's model grades its held-out stills of DATA, and HEALTHY, a folder of another hospital's healthy stills.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from streamer.model.preparation import equalise
from streamer.pixels import Pixels
from streamer.sources.stills import stills_below
from trainer.augment import degrade, scopes
from trainer.data.layouts import Still
from trainer.evaluation.metrics import qwk

from .clutter import CHANGES
from .finished import FinishedRun

LOOKS: dict[str, Callable[[Pixels], Pixels]] = {
    "none": lambda picture: picture,
    "local contrast raised": partial(equalise, limit=1.5),
    "the same, strongly": partial(equalise, limit=3),
    "dark edges": partial(scopes.vignette, loss=0.7),
    "colour fringes": partial(scopes.fringe, right=2),
    "grain": partial(degrade.noise, sigma=10),
    # Training draws neither of these.
    "each channel's contrast raised": lambda picture: cv2.merge([*map(cv2.createCLAHE(1.5).apply, cv2.split(picture))]),
    "haze": CHANGES["haze"],
}


def figures_of(run: FinishedRun, healthy: list[Still], before: bool) -> list[str]:
    """For each look: QWK on grades 1-3, their mean error, and the share of the healthy stills graded 2 or 3."""
    sick = {k: [still for still in stills if still.grade in (1, 2, 3)] for k, stills in run.held_out.items()}
    grades = np.array([still.grade for stills in sick.values() for still in stills])
    grade, cells = run.grader(before), []
    for look in LOOKS.values():
        ours, theirs = (grade(stills, look).argmax(1) for stills in (sick, dict.fromkeys(sick, healthy)))
        cells.append(f"{qwk(grades, ours):.2f}; {(ours - grades).mean():+.2f}; {(theirs >= 2).mean():.1%}")
    return cells


def main(run: str, data: str, folder: str) -> None:
    finished = FinishedRun(Path(run), Path(data))
    healthy = [Still(path, 0) for path in stills_below(Path(folder))]
    before, after = (figures_of(finished, healthy, each) for each in (True, False))
    print(tabulate({"look": LOOKS, "before": before, "after": after}, "keys", "github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
