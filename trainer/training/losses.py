"""Losses on N x 4 logits and N x 4 targets. A target is a distribution, so "1-2" is half of each."""

from collections.abc import Callable, Mapping, Sequence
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


def focal(logits: Tensor, targets: Tensor, counts: Tensor, gamma: float) -> Tensor:
    """With class weights in inverse proportion to the grades' `counts`, scaled so that the mean still weighs 1."""
    weights = (counts.sum() / counts.count_nonzero() / counts.clamp(min=1)).to(logits)
    log_p = logits.log_softmax(1)
    return -(weights * targets * (1 - log_p.exp()).clamp(min=1e-8) ** gamma * log_p).sum(1).mean()


def lmf(logits: Tensor, targets: Tensor, counts: Tensor, gamma: float, margin: float, mix: Sequence[float]) -> Tensor:
    """Large-margin focal loss: α LDAM + β focal, where `mix` is α and β. LDAM's margin grows as count^(-1/4)."""
    margins = counts.to(logits).clamp(min=1) ** -0.25
    ldam = F.cross_entropy(logits - targets * margins * (margin / margins.max()), targets)
    return mix[0] * ldam + mix[1] * focal(logits, targets, counts, gamma)


def criterion(loss: Loss, counts: Tensor) -> Criterion:
    """`counts` are the grades' expected draws in an epoch."""
    choices: dict[str, Criterion] = {
        "ce": partial(F.cross_entropy, label_smoothing=loss.smoothing),
        "cdw_ce": partial(cdw_ce, alpha=loss.alpha),
        "focal": partial(focal, counts=counts, gamma=loss.gamma),
        "lmf": partial(lmf, counts=counts, gamma=loss.gamma, margin=loss.margin, mix=loss.mix),
    }
    return choices[loss.name]


def total_loss(
    outputs: dict[str, Tensor], batch: dict[str, Tensor], score: Criterion, weights: Mapping[str, float]
) -> Tensor:
    """The weighted sum over a model's outputs. An output without a weight counts 0.

    A batch has each view's `grade` (NaN for none), a map of `local` grades, and its `state`. A teacher adds `targets`.
    """
    graded = batch["grade"].isfinite()
    targets = batch.get("targets", soft_targets(batch["grade"]))[graded]
    terms = []
    for name, output in outputs.items():
        if name == "state":
            term = F.cross_entropy(output.float(), batch["state"])
        elif not len(targets):
            term = 0 * output.sum()  # several processes must each reach every weight
        elif output.ndim == 4:  # every position is graded by itself
            local = F.interpolate(batch["local"][graded, None], output.shape[2:], mode="nearest-exact")
            term = score(output[graded].float().movedim(1, 3).flatten(0, 2), soft_targets(local.flatten()))
        else:
            term = score(output[graded].float(), targets)
        terms.append(weights.get(name, 0.0) * term)
    return torch.stack(terms).sum()
