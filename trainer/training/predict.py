"""What a network in training makes of stills, before it has a graph."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from streamer.machine import cores
from streamer.model.preparation import Preparation
from streamer.parallel import batched, parallel_map
from streamer.pixels import Pixels
from trainer.augment.degrade import SHIFTS
from trainer.augment.views import Prepared
from trainer.data.stills import Still
from trainer.evaluation.predictions import CLEAN, Predictions
from trainer.models.base import Network, normalise


@torch.no_grad()
def infer(
    network: Network, stills: Sequence[Still], preparation: Preparation, shift: Callable[[Pixels], Pixels] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Logits, and the mean features, in FP32."""
    device = next(network.eval().parameters()).device
    logits, means = [], []
    prepared, on_cpu = Prepared(stills, preparation, shift), device.type == "cpu"
    for batch in batched(
        parallel_map(prepared.__getitem__, range(len(stills)), 1 if on_cpu else cores()), 8 if on_cpu else 64
    ):
        frames = torch.stack(batch)
        features = network.features(normalise(frames.to(device), network.mean, network.std))
        logits.append(network.head(features).cpu())
        means.append(network.as_map(features).mean((2, 3)).cpu())
    return torch.cat(logits).numpy(), torch.cat(means).numpy()


def predictions_of(network: Network, stills: Sequence[Still], preparation: Preparation, shifts: bool) -> Predictions:
    views = {CLEAN: None, **(SHIFTS if shifts else {})}
    return Predictions.named(
        stills, {name: infer(network, stills, preparation, shift)[0] for name, shift in views.items()}
    )
