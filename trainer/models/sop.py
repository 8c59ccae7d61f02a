"""Second-order pooling (PHF³, equations 7-11) and its classifier, without a C x C matrix per frame.

With U the centred C x S features scaled to norm 1, the paper's A is U Uᵀ. Each Newton-Schulz iterate is a
polynomial in A, Y = A Z(A), and U Uᵀ q(U Uᵀ) = U q(Uᵀ U) Uᵀ. So Y = U Z(Uᵀ U) Uᵀ needs only the S x S Gram
matrix, and with the classifier's weights as symmetric matrices W, logit = scale · Σ (U Z) ∘ (W U) + bias.
"""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from streamer.grades import GRADES


def newton_schulz(a: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Equation 10: Y tends to the square root of A, and Z to its inverse."""
    identity = torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)
    z = 1.5 * identity - 0.5 * a  # the first step, where Z is the identity
    y = a @ z
    for _ in range(steps - 1):
        t = 1.5 * identity - 0.5 * (z @ y)
        y, z = y @ t, t @ z
    return y, z


def factors(features: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """N x C x S factors V and U of the normalised covariance: Ŷ = V Uᵀ. Computed in the features' own type."""
    x = features.flatten(2)
    centred = x - x.mean(2, keepdim=True)
    norm = ((centred * centred).sum((1, 2), keepdim=True) + 1e-20).sqrt()  # a constant map has trace 0
    u = centred / norm
    gram = x.shape[2] <= x.shape[1]  # with more positions than channels, the covariance is the smaller matrix
    _, z = newton_schulz(u.mT @ u if gram else u @ u.mT, steps)
    uz = u @ z if gram else z @ u
    return uz * (norm / x.shape[2] ** 0.5), u


def literal(features: Tensor, steps: int) -> Tensor:
    """Ŷ exactly as the paper writes it, for tests and benchmarks."""
    x = features.flatten(2)
    positions = x.shape[2]
    centring = (torch.eye(positions, dtype=x.dtype, device=x.device) - 1 / positions) / positions  # (8)
    covariance = x @ centring @ x.mT  # (7)
    trace = covariance.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    identity = torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
    y, z = covariance / trace, identity  # (9)
    for _ in range(steps):
        t = 0.5 * (3 * identity - z @ y)
        y, z = y @ t, t @ z  # (10)
    return trace.sqrt() * y  # (11)


def _without_autocast(device: str) -> AbstractContextManager[object]:
    """Nothing where autocast is off, so that an exported program has no region tied to one device."""
    active = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return torch.autocast(device, enabled=False) if active else nullcontext()


class SOPHead(nn.Module):
    """`fc` takes Ŷ's upper triangle, row by row with the diagonal, as in the paper."""

    fused: Tensor | None
    least_precision = torch.float32  # in FP16 the sum of squares overflows at ordinary activations

    def __init__(self, channels: int, steps: int) -> None:
        super().__init__()
        self.channels, self.steps = channels, steps
        self.fc = nn.Linear(channels * (channels + 1) // 2, len(GRADES))
        self.register_buffer("fused", None, persistent=False)

    def matrices(self) -> Tensor:
        """The weights as four symmetric matrices, stacked to 4C x C."""
        weight = self.fc.weight
        rows, columns = torch.triu_indices(self.channels, self.channels, device=weight.device)
        w = weight.new_zeros(len(GRADES), self.channels, self.channels)
        w[:, rows, columns] = weight  # with a mask instead, every backward pass would wait for the GPU
        return (0.5 * (w + w.mT)).flatten(0, 1)

    def fuse(self) -> None:
        """Lay the weights out once, for a graph that only infers."""
        self.fused = self.matrices().detach().T.contiguous()
        del self.fc.weight

    def forward(self, features: Tensor) -> Tensor:
        return self.heat(features).sum((2, 3))

    def heat(self, features: Tensor) -> Tensor:
        _, channels, height, width = features.shape
        with _without_autocast(features.device.type):
            v, u = factors(features.to(torch.promote_types(features.dtype, self.least_precision)), self.steps)
        w = self.matrices().T if self.fused is None else self.fused
        wu = (u.mT.to(w.dtype) @ w).to(v.dtype).unflatten(2, (len(GRADES), channels))  # N x S x 4 x C; |U| <= 1
        shares = (wu * v.mT[:, :, None]).sum(3) + self.fc.bias.to(v.dtype) / (height * width)
        return shares.mT.unflatten(2, (height, width))

    def summary(self, features: Tensor) -> Tensor:
        """Ŷ's diagonal: a site's few stills can't fit the whole triangle, which for PHF³ is 3 million values."""
        v, u = factors(features, self.steps)
        return (v * u).sum(2)

    def add(self, weight: Tensor, bias: Tensor) -> None:
        rows, columns = torch.triu_indices(self.channels, self.channels, device=weight.device)
        self.fc.weight.data[:, rows == columns] += weight
        self.fc.bias.data += bias

    def classify(self, pooled: Tensor) -> Tensor:
        """The logits of an explicit Ŷ."""
        rows, columns = torch.triu_indices(self.channels, self.channels, device=pooled.device)
        return self.fc(pooled[:, rows, columns])
