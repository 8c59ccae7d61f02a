"""Which still, under which random seed, each training step sees."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from trainer.data.stills import Still
from trainer.evaluation.calibrate import balance_weights
from trainer.recipes.schema import Recipe


def draw_weights(recipe: Recipe, stills: Sequence[Still]) -> np.ndarray:
    """Without balancing, every still is drawn once an epoch."""
    own = [still.weight for still in stills] if recipe.balance else None
    return balance_weights([still.grade for still in stills], recipe.balance, own)


def draws(
    recipe: Recipe, stills: Sequence[Still], steps: range, per_epoch: int, share: slice
) -> Iterator[list[tuple[int, int]]]:
    """This process's share of each step's (still, seed) pairs."""
    count, weights = len(stills), draw_weights(recipe, stills)
    for epoch in range(steps.start // per_epoch, math.ceil(steps.stop / per_epoch)):
        rng = np.random.default_rng([recipe.seed, epoch % recipe.teacher.epochs if recipe.teacher else epoch])
        order = rng.choice(count, count, p=weights) if recipe.balance else rng.permutation(count)
        size = (per_epoch, recipe.batch)
        for step, (indices, seeds) in enumerate(
            zip(np.resize(order, size).tolist(), rng.integers(2**62, size=size).tolist(), strict=True),
            epoch * per_epoch,
        ):
            if step in steps:
                yield list(zip(indices, seeds, strict=True))[share]
