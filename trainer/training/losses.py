"""Losses on N x 4 logits and N x 4 targets. A target is a distribution, so "1-2" is half of each."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from trainer.recipes.schema import Loss

Criterion = Callable[[Tensor, Tensor], Tensor]


def soft_targets(grades: Tensor) -> Tensor:
    return (1 - (grades[:, None] - torch.arange(4, device=grades.device)).abs()).clamp(min=0)


def cdw_ce(logits: Tensor, targets: Tensor, alpha: float) -> Tensor:
    """Class-distance-weighted cross-entropy: Σ -log(1 - p_i) · |i - c|^α."""
    grades = torch.arange(4, dtype=logits.dtype, device=logits.device)
    costs = targets @ (grades[:, None] - grades).abs() ** alpha
    return -((1 - logits.softmax(1)).clamp(min=1e-4).log() * costs).sum(1).mean()


def focal(logits: Tensor, targets: Tensor, gamma: float) -> Tensor:
    log_p = logits.log_softmax(1)
    return -(targets * (1 - log_p.exp()).clamp(min=1e-8) ** gamma * log_p).sum(1).mean()


def lmf(logits: Tensor, targets: Tensor, counts: Tensor, gamma: float, margin: float) -> Tensor:
    """Large-margin focal loss: the mean of focal loss and LDAM, whose margin grows as count^(-1/4)."""
    margins = counts.to(logits).clamp(min=1) ** -0.25
    ldam = F.cross_entropy(logits - targets * margins * (margin / margins.max()), targets)
    return (ldam + focal(logits, targets, gamma)) / 2


def criterion(loss: Loss, counts: Tensor) -> Criterion:
    choices: dict[str, Criterion] = {
        "ce": partial(F.cross_entropy, label_smoothing=loss.smoothing),
        "cdw_ce": partial(cdw_ce, alpha=loss.alpha),
        "focal": partial(focal, gamma=loss.gamma),
        "lmf": partial(lmf, counts=counts, gamma=loss.gamma, margin=loss.margin),
    }
    return choices[loss.name]


def total_loss(
    outputs: dict[str, Tensor],
    grades: Tensor,
    score: Criterion,
    weights: dict[str, float],
    local: Tensor | None = None,
    targets: Tensor | None = None,
) -> Tensor:
    """The weighted sum over a model's outputs. An output without a weight counts 0.

    `local` has a grade for each pixel, where those differ within a frame. `targets` replace the frames' grades.
    """
    targets = soft_targets(grades) if targets is None else targets
    terms = []
    for name, output in outputs.items():
        if output.ndim == 4:  # every position is graded by itself
            if local is None:
                positions = targets.repeat_interleave(output.shape[2] * output.shape[3], 0)
            else:
                positions = soft_targets(
                    F.interpolate(local[:, None], output.shape[2:], mode="nearest-exact").flatten()
                )
            term = score(output.float().movedim(1, 3).flatten(0, 2), positions)
        else:
            term = score(output.float(), targets)
        terms.append(weights.get(name, 0.0) * term)
    return torch.stack(terms).sum()
