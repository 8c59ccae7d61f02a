"""EfficientNet-B0 down to a sixteenth of the input's side, with first- and second-order pooling."""

from typing import Self

from torch import nn

from .base import timm_model
from .texture import TextureNetwork


class EfficientNetSOP(TextureNetwork):
    cpu_precision = "fp32"  # depthwise layers and SiLU gain nothing from INT8

    def __init__(
        self,
        pretrained: bool = False,
        reduced: int = 64,
        sop_steps: int = 5,
        frozen_stages: int = 0,
        fixed_norms: bool = False,
    ) -> None:
        net = timm_model("efficientnet_b0.ra_in1k", pretrained)
        blocks, following = net.blocks, net.blocks[5][0]
        stages = [
            nn.Sequential(net.conv_stem, net.bn1, blocks[0], blocks[1]),
            blocks[2],
            blocks[3],
            # Blocks end in a narrow linear layer, so the next one's expansion makes the features to pool.
            nn.Sequential(blocks[4], following.conv_pw, following.bn1),
        ]
        super().__init__(stages, following.conv_pw.out_channels, reduced, sop_steps, frozen_stages)
        self.fixed_norms = fixed_norms

    def train(self, mode: bool = True) -> Self:
        """`fixed_norms` keeps ImageNet's statistics in the trunk, rather than one hospital's."""
        super().train(mode)
        if self.fixed_norms:
            self.trunk.eval()
        return self
