"""A bundle of any architecture with random weights: enough to time it and to check its export."""

from pathlib import Path
from typing import Any

import torch

from streamer.model.bundle import MANIFEST, Bundle
from streamer.model.preparation import Preparation
from trainer.models import build
from trainer.models.base import normalise
from trainer.models.familiarity import Familiarity
from trainer.models.weights import save_bundle

from .frames import synthetic_frames


def bundle_to_time(model: str, folder: Path) -> Bundle:
    """A copy of the bundle of that name or, for an architecture's name, an untrained one."""
    known = model == "default" or Path(model, MANIFEST).exists()
    return Bundle.load(model).copy_to(folder) if known else untrained_bundle(model, folder)


@torch.no_grad()
def untrained_bundle(name: str, folder: Path, size: int = 224, **options: Any) -> Bundle:
    torch.manual_seed(0)
    network, preparation = build(name, **options), Preparation(size)
    images = normalise(torch.from_numpy(synthetic_frames(preparation, 6)), network.mean, network.std)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # with real statistics, activations are of a real size
            module.momentum = 1.0
            # A residual branch's last scale starts at 0, which would hide a wrong fold. As large as the others, it
            # would let ResNet50's sixteen random branches blow FP16's rounding up to a fifth of a heat map.
            module.weight.uniform_(*((0.3, 0.6) if module.weight.any() else (0.05, 0.1)))
            module.train()
    network(images)
    pooled = network.as_map(network.eval().features(images)).mean((2, 3))
    training = {"data": "nothing", "caution": "The model's weights are random."}
    return save_bundle(
        folder, network, Familiarity.fit(pooled[:, None]), {"name": name, **options}, preparation, training=training
    )
