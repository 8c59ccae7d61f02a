"""How far a frame's features lie from the training data's: a Mahalanobis distance, with 1 at its edge."""

from typing import Self

import torch
from torch import Tensor, nn

COMPONENTS = 128
EDGE = 0.95  # the quantile of held-back training frames that scores 1


class Familiarity(nn.Module):
    mean: Tensor
    basis: Tensor
    weights: Tensor  # 1 / variance of each component, and last of all other directions

    def __init__(self, mean: Tensor, basis: Tensor, weights: Tensor) -> None:
        super().__init__()
        for name, tensor in {"mean": mean, "basis": basis, "weights": weights}.items():
            self.register_buffer(name, tensor.float().contiguous())

    def forward(self, pooled: Tensor) -> Tensor:
        centred = pooled - self.mean
        along = centred @ self.basis
        rest = centred - along @ self.basis.T
        distance = (along * along * self.weights[:-1]).sum(1) + (rest * rest).sum(1) * self.weights[-1]
        return distance.sqrt()

    @classmethod
    def fit(cls, pooled: Tensor) -> Self:
        """From stills x views x channels. Every fifth still is held back to set the scale."""
        held = torch.arange(len(pooled)) % 5 == 0
        fitted = pooled[~held if len(pooled) > 1 else held].flatten(0, 1).double()
        mean, channels = fitted.mean(0), fitted.shape[1]
        count = max(1, min(COMPONENTS, len(pooled) // 4, channels // 2))
        _, singular, directions = torch.linalg.svd(fitted - mean, full_matrices=False)
        variances = singular**2 / len(fitted)
        variances = torch.cat([variances[:count], variances[count:].sum()[None] / (channels - count)])
        fit = cls(mean, directions[:count].T, 1 / (variances + 1e-3 * variances.mean() + 1e-12))
        fit.weights /= fit(pooled[held].flatten(0, 1)).quantile(EDGE).clamp(min=1e-3) ** 2
        return fit

    def move_to(self, pooled: Tensor) -> None:
        """Centre on a site's frames x channels, and widen until they are familiar."""
        self.mean = pooled.mean(0)
        self.weights /= self(pooled).quantile(EDGE).clamp(min=1) ** 2
