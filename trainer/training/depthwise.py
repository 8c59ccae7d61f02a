"""On a CPU, torch has no fast bfloat16 gradient for a depthwise convolution that is strided or wider than 3."""

import torch
from torch import Tensor, nn


class _FullPrecision(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def keep_slow_layers_in_fp32(network: nn.Module) -> None:
    """Those of them that learn. Their weights and names stay as they are."""
    for layer in network.modules():
        if type(layer) is not nn.Conv2d or layer.groups == 1 or not layer.weight.requires_grad:
            continue
        if max(layer.kernel_size) > 3 or max(layer.stride) > 1:
            layer.__class__ = _FullPrecision
