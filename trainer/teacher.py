"""Grades for augmented views, from a linear head on a frozen vision transformer and the network's own start.

A still's label is often wrong for a crop of it, and readers disagree. The two models err on different views, so their
mean is a better target than either, and a small network can learn it.
"""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from streamer.errors import GraderError
from streamer.grades import GRADES

from .losses import soft_targets
from .models.base import Network, normalise, timm_model
from .recipe import Teacher

_PENALTY = 0.03  # on the head's squared weights, so that it can't learn single stills


def load_transformer(teacher: Teacher) -> VisionTransformer:
    try:
        model = timm_model(teacher.model, teacher.pretrained, img_size=teacher.size)
    except TypeError:  # a convolutional network has no img_size
        model = None
    if not isinstance(model, VisionTransformer):
        raise GraderError(f"teacher.model must be a plain vision transformer, such as DINOv2, not {teacher.model}")
    return model.eval()


def grade_views(
    transformer: VisionTransformer,
    start: Network | None,
    batches: Iterable[dict[str, Tensor]],
    accelerator: Accelerator,
) -> Tensor:
    """Probabilities, as batches x views x 4. The head is fitted to these views' own labels."""
    transformer.to(accelerator.device)
    described, grades, own = [], [], []
    with torch.no_grad(), accelerator.autocast():
        for batch in batches:
            frames = batch["frames"].to(accelerator.device)
            described.append(_describe(transformer, frames).cpu())
            grades.append(batch["grade"])
            if start:
                own.append(start.eval()(normalise(frames, start.mean, start.std)).float().cpu())
    logits = _fitted_logits(torch.cat(described), soft_targets(torch.cat(grades)).float()).unflatten(
        0, (len(grades), -1)
    )
    return ((logits + torch.stack(own)) / 2 if own else logits).softmax(2)


def _describe(transformer: VisionTransformer, frames: Tensor) -> Tensor:
    """The mean patch and the class token, at half, three quarters and all of the depth."""
    images = normalise(frames, transformer.pretrained_cfg["mean"], transformer.pretrained_cfg["std"])
    images = F.interpolate(images, transformer.patch_embed.img_size, mode="bilinear")
    depths = [len(transformer.blocks) * quarters // 4 - 1 for quarters in (2, 3, 4)]
    layers = transformer.forward_intermediates(
        images, depths, return_prefix_tokens=True, norm=True, output_fmt="NLC", intermediates_only=True
    )
    if not transformer.num_prefix_tokens:
        return torch.cat([patches.float().mean(1) for patches in layers], 1)
    return torch.cat([part for patches, first in layers for part in (patches.float().mean(1), first[:, 0].float())], 1)


def _fitted_logits(features: Tensor, targets: Tensor) -> Tensor:
    features = (features - features.mean(0)) / (features.std(0) + 1e-6)
    head = nn.Linear(features.shape[1], len(GRADES))
    for values in head.parameters():
        nn.init.zeros_(values)
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        value = F.cross_entropy(head(features), targets) + _PENALTY * head.weight.square().sum()
        value.backward()
        return value

    optimiser.step(cost)
    return head(features).detach()
