"""Batches of augmented views, made beside the training loop."""

import gc
import sys
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from trainer.augment.pictures import keep_pictures
from trainer.augment.views import Augmented
from trainer.data.stills import Still
from trainer.recipes.schema import Recipe


def batches_of(
    recipe: Recipe,
    stills: Sequence[Still],
    unreadable: Sequence[Still] | None,
    drawn: Iterable[list[tuple[int, int]]],
    workers: int,
) -> DataLoader[dict[str, Tensor]]:
    views = Augmented(stills, recipe.preparation, recipe.augmentation, unreadable)
    if forked := workers > 0 and sys.platform == "linux":
        keep_pictures(map(views.picture_key, [*stills, *(unreadable or ())]))
        gc.collect()  # a worker that frees an old FFmpeg decoder waits for ever for threads that it doesn't have
    return DataLoader(
        views,
        batch_sampler=drawn,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context="fork" if forked else None,
        pin_memory=torch.cuda.is_available(),
    )
