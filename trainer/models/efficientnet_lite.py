"""The default model: EfficientNet-Lite0 cut short, with its own white balance and, optionally, its own gate.

Lite0 has no squeeze-and-excitation and clips its activations, so unlike B0 it gains from INT8.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from streamer.model.preparation import MUCOSA
from streamer.states import LEARNED

from .base import timm_model
from .texture import TextureNetwork

_LIT = 30 / 255  # a pixel whose channels' mean is lower is border or lumen
_CELL = 8  # pixels
_BRIGHTEST = 3.0  # after balancing, in the network's units; white is about 2.5


class FixedNormConv(nn.Module):
    """A convolution and a batch norm that keeps ImageNet's statistics, rather than learning one hospital's.

    The norm scales the weights instead of the activations, which spares a pass over those.
    """

    def __init__(self, conv: nn.Conv2d, norm: Any) -> None:
        super().__init__()
        self.conv, self.scale, self.shift = conv, norm.weight, norm.bias
        self.mean, self.spread = nn.Buffer(norm.running_mean), nn.Buffer((norm.running_var + norm.eps).sqrt())
        self.requires_grad_(conv.groups == 1)  # depthwise filters are generic, and their gradient is slow on a CPU

    def _folded(self) -> tuple[Tensor, Tensor]:
        gain = self.scale / self.spread
        return self.conv.weight * gain[:, None, None, None], self.shift - self.mean * gain

    def forward(self, features: Tensor) -> Tensor:
        return F.conv2d(features, *self._folded(), self.conv.stride, self.conv.padding, groups=self.conv.groups)

    def fused(self) -> nn.Conv2d:
        """The plain convolution that it amounts to, for a graph."""
        self.conv.weight, self.conv.bias = (nn.Parameter(each.detach()) for each in self._folded())
        return self.conv


class _ReLU6(nn.Module):
    """Trains with ReLU's gradient. Few activations reach 6, and ReLU6's own gradient takes a fifth of a CPU's step."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and features.requires_grad):
            return F.relu6(features, inplace=True)
        features.relu_().data.clamp_(max=6)
        return features


def _with_fixed_norms(owner: nn.Module) -> None:
    """In timm's blocks each norm follows its convolution, and holds the activation."""
    conv_name = ""
    for name, child in list(owner.named_children()):
        if isinstance(child, nn.Conv2d):
            conv_name = name
        elif isinstance(child, nn.BatchNorm2d):
            setattr(owner, conv_name, FixedNormConv(getattr(owner, conv_name), child))
            setattr(owner, name, _ReLU6() if isinstance(child.act, nn.ReLU6) else nn.Identity())
        else:
            _with_fixed_norms(child)


class EfficientNetLiteSOP(TextureNetwork):
    def __init__(
        self,
        pretrained: bool = False,
        reduced: int = 64,
        sop_steps: int = 5,
        frozen_stages: int = 0,
        gate: bool = False,
    ) -> None:
        net = timm_model("efficientnet_lite0.ra_in1k", pretrained)
        _with_fixed_norms(net)
        blocks, following = net.blocks, net.blocks[5][2]
        stages = [
            nn.Sequential(net.conv_stem, net.bn1, blocks[0], blocks[1]),
            blocks[2],
            blocks[3],
            # Blocks end in a narrow linear layer, so the next one's expansion makes the features to pool.
            nn.Sequential(blocks[4], *blocks[5][:2], following.conv_pw, following.bn1),
        ]
        channels = following.conv_pw.conv.out_channels
        super().__init__(stages, channels, reduced, sop_steps, frozen_stages)
        self.gate = nn.Sequential(nn.Linear(channels + 3, 64), nn.ReLU(), nn.Linear(64, len(LEARNED))) if gate else None
        self.unit = nn.Buffer(torch.tensor(self.std)[:, None, None], persistent=False)
        self.black = nn.Buffer(-torch.tensor(self.mean)[:, None, None] / self.unit, persistent=False)
        self.target = nn.Buffer(torch.tensor(MUCOSA / 255).float()[:, None, None], persistent=False)

    def _gains(self, images: Tensor) -> Tensor:
        """N x 3 x 1 x 1: what gives the lit pixels the mean colour of mucosa (a grey-world balance)."""
        rows, columns = (side // _CELL for side in images.shape[2:])
        # Means along one axis and then the other: ONNX Runtime's average pooling takes ten times as long.
        strips = images[:, :, : rows * _CELL].unflatten(2, (rows, _CELL)).mean(3)
        cells = strips[..., : columns * _CELL].unflatten(3, (columns, _CELL)).mean(4)
        colours = (cells - self.black) * self.unit
        lit = ((colours.mean(1, keepdim=True) - _LIT) * 20).clamp(1e-3, 1.0)
        mean = (colours * lit).mean((2, 3), keepdim=True) / lit.mean((2, 3), keepdim=True)
        return self.target / torch.maximum(mean, self.target / 4)

    def features(self, images: Tensor) -> Tensor:
        gains = self._gains(images)
        return self.trunk((images * gains + self.black * (1 - gains)).clamp(max=_BRIGHTEST))

    def states(self, images: Tensor, features: Tensor) -> Tensor | None:
        """Balancing hides the picture's own colour from the features, and dye, stool and other light need it."""
        if self.gate is None:
            return None
        cast = self._gains(images).flatten(1).log()
        return self.gate(torch.cat([features.mean((2, 3)), 8 * (cast - 0.8 * cast.mean(1, keepdim=True))], 1))
