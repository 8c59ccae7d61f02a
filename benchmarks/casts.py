"""python -m benchmarks.casts BUNDLE DATA HEALTHY FOLD...

How much the gate's first step passes under a processor's colour cast, before and after it is fitted to a few stills,
and how well those stills are then graded. The bundle must not have been trained on the folds: see
`benchmarks.stand_in`. HEALTHY is a folder of another hospital's healthy stills.
"""

import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from tabulate import tabulate

from streamer.gate import NO_CAST, READABLE, assess, colour_of, is_yellow
from streamer.model.loaded import Model
from streamer.pixels import Box, Pixels, resize
from streamer.sources.stills import read_picture, stills_below
from trainer.augment import degrade
from trainer.cast import fit_cast
from trainer.evaluation.metrics import qwk

from .stand_in import stills_in

FITTED_ON, DRAWS = 12, 10
CLOSE_UP = 0.3  # of a side
CASTS: dict[str, Callable[[Pixels], Pixels]] = {
    "none": lambda image: image,
    "40% less blue, 5% more green": partial(degrade.tone, gains=(1, 1.05, 0.6)),
    "25% less red, 20% more blue": partial(degrade.tone, gains=(0.75, 1, 1.2)),
    "hue 15° yellower": partial(degrade.tint, degrees=-15),
    "hue 25° yellower": partial(degrade.tint, degrees=-25),
    "pale and sharpened": lambda image: degrade.sharpen(degrade.tint(image, 0.4), 1.5),
    "pale and cool": lambda image: degrade.tone(degrade.tint(image, 0.5), (0.88, 1, 1.25)),
}


def readable(pictures: list[Pixels]) -> str:
    """The share before; then after, on the pictures not fitted on, as the draws' mean and their worst."""
    rng, after = np.random.default_rng(0), []
    for _ in range(DRAWS):
        fitting, others = np.split(rng.permutation(len(pictures)), [FITTED_ON])
        gains = cast.gains if (cast := fit_cast([pictures[i]] for i in fitting)) else NO_CAST
        after.append(np.mean([assess(pictures[i], gains) == READABLE for i in others]))
    before = np.mean([assess(picture) == READABLE for picture in pictures])
    return f"{before:.0%} -> {np.mean(after):.0%} ({min(after):.0%})"


def graded(model: Model, pictures: list[Pixels]) -> np.ndarray:
    """Every picture, whatever the gate says."""
    return np.array([model.backend(model.bundle.preparation(each)[None]).probabilities.argmax() for each in pictures])


def yellow_close_ups(pictures: list[Pixels]) -> Counter[str]:
    """The gate's states for parts of the pictures that are yellow with no cast: stool, bile and exudate."""
    rng, states = np.random.default_rng(0), Counter[str]()
    for picture in pictures:
        corners = rng.uniform(0, 1 - CLOSE_UP, (20, 2))
        parts = (resize(Box(*corner, *corner + CLOSE_UP).cut(picture), *picture.shape[1::-1]) for corner in corners)
        yellow = (part for part in parts if (colour := colour_of(part)) is not None and is_yellow(np.ones(1), *colour))
        states.update(map(assess, islice(yellow, 4)))
    return states


def main(bundle: str, data: str, healthy: str, *folds: str) -> None:
    model = Model(bundle)
    stills = [still for still in stills_in(data, folds) if still.grade % 1 == 0]
    grades, side = np.array([still.grade for still in stills]), model.bundle.preparation.picture_size
    sites = [
        [read_picture(path, side) for path in paths]
        for paths in ([still.path for still in stills], stills_below(Path(healthy)))
    ]
    rows = []
    for name, cast in CASTS.items():
        ours, theirs = (list(map(cast, pictures)) for pictures in sites)
        predicted = graded(model, ours)
        rows.append(
            {
                "cast": name,
                "graded stills, readable": readable(ours),
                "MES 3, before": f"{np.mean([assess(ours[i]) == READABLE for i in np.flatnonzero(grades == 3)]):.0%}",
                "QWK": qwk(grades, predicted),
                "QWK, grades 1-3": qwk(grades[grades > 0], predicted[grades > 0]),
                "healthy stills, readable": readable(theirs),
                "graded 2 or 3": f"{(graded(model, theirs) >= 2).mean():.1%}",
            }
        )
    print(tabulate(rows, "keys", "github", floatfmt=".2f"))
    print(f"Yellow close-ups: {dict(yellow_close_ups(sites[0]).most_common())}")


if __name__ == "__main__":
    main(*sys.argv[1:])
