"""What the small, real-time models share: a trunk cut short, with first- and second-order pooling.

An ImageNet network's last stage holds most of its weights and describes objects; grading is a matter of texture.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from streamer.grades import GRADES

from .base import MeanHead, Network
from .sop import SOPHead


class BothOrders(nn.Module):
    """SOP centres the features, so their mean gets a classifier of its own."""

    def __init__(self, channels: int, reduced: int, steps: int) -> None:
        super().__init__()
        self.first = MeanHead(channels)
        self.reduce = nn.Sequential(nn.Conv2d(channels, reduced, 1, bias=False), nn.BatchNorm2d(reduced), nn.ReLU())
        self.second = SOPHead(reduced, steps)

    def forward(self, features: Tensor) -> Tensor:
        return self.heat(features).sum((2, 3))

    def heat(self, features: Tensor) -> Tensor:
        return self.second.heat(self.reduce(features)) + self.first.heat(features)

    def summary(self, features: Tensor) -> Tensor:
        return self.first.summary(features)

    def add(self, weight: Tensor, bias: Tensor) -> None:
        self.first.add(weight, bias)


class TextureNetwork(Network):
    training_only = ("local",)

    def __init__(
        self, stages: Sequence[nn.Module], channels: int, reduced: int, sop_steps: int, frozen_stages: int
    ) -> None:
        super().__init__()
        self.trunk = nn.Sequential(*stages)
        self.head = BothOrders(channels, reduced, sop_steps)
        # For training only. Grading each position by itself keeps the model from knowing a healthy frame by its polyp.
        self.local = nn.Conv2d(channels, len(GRADES), 1)
        self.freeze(stages[:frozen_stages])

    def features(self, images: Tensor) -> Tensor:
        return self.trunk(images)

    def outputs(self, images: Tensor) -> dict[str, Tensor]:
        features = self.features(images)
        outputs = {"main": self.head(features), "local": self.local(features)}
        return outputs if (states := self.states(images, features)) is None else outputs | {"state": states}

    def stages(self) -> dict[str, nn.Module]:
        return {f"stage {i}": stage for i, stage in enumerate(self.trunk, 1)}
