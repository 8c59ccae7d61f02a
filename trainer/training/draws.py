"""Which still, under which random seed, each training step sees."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from trainer.recipes.schema import Recipe

from .losses import soft_targets


def balance_weights(grades: Sequence[float], balance: float) -> np.ndarray:
    """Weights that sum to 1, under which a grade's share is its count to the power 1 - balance."""
    targets = soft_targets(torch.tensor(grades)).double().numpy()
    weights = targets @ np.maximum(targets.sum(0), 1) ** -balance
    return weights / weights.sum()


def draws(
    recipe: Recipe, grades: list[float], steps: range, per_epoch: int, share: slice
) -> Iterator[list[tuple[int, int]]]:
    """This process's share of each step's (still, seed) pairs."""
    count, weights = len(grades), balance_weights(grades, recipe.balance)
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
