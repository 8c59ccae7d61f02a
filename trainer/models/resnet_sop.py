"""The default model: ResNet18's first three stages with first- and second-order pooling.

The fourth stage holds three quarters of the weights and describes objects; grading is a matter of texture.
"""

import re

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from streamer.errors import GraderError, describe
from streamer.grades import GRADES

from .base import MeanHead, Network, timm_model
from .sop import SOPHead

IMAGENET = "microsoft/resnet-18"
_NAMES = {
    "resnet.embedder.embedder": "layer.0",
    **{f"resnet.encoder.stages.{i}.layers": f"layer{i + 1}" for i in range(4)},
    **{f"layer[.]{i}.convolution": f"conv{i + 1}" for i in range(2)},
    **{f"layer[.]{i}.normalization": f"bn{i + 1}" for i in range(2)},
    "shortcut.convolution": "downsample.0",
    "shortcut.normalization": "downsample.1",
    "classifier.1": "fc",
}


def _imagenet_weights() -> dict[str, Tensor]:
    """ResNet18's original weights, under timm's names. On few stills they tune better than timm's later ones."""
    try:
        tensors = load_file(hf_hub_download(IMAGENET, "model.safetensors"))
    except OSError as error:
        other = "--set model.pretrained=timm starts from timm's weights"
        raise GraderError(f"could not get {IMAGENET} ({describe(error)[:200]}); {other}") from error
    for pattern, name in _NAMES.items():
        tensors = {re.sub(pattern, name, key): value for key, value in tensors.items()}
    return tensors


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


class ResNetSOP(Network):
    training_only = ("local",)

    def __init__(
        self, pretrained: bool | str = False, reduced: int = 64, sop_steps: int = 5, frozen_stages: int = 0
    ) -> None:
        super().__init__()
        net = timm_model("resnet18.a1_in1k", pretrained == "timm")
        if pretrained and pretrained != "timm":
            net.load_state_dict(_imagenet_weights())
        first = nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1)
        self.trunk = nn.Sequential(first, net.layer2, net.layer3)
        self.head = BothOrders(256, reduced, sop_steps)
        # For training only. Grading each position by itself keeps the model from knowing a healthy frame by its polyp.
        self.local = nn.Conv2d(256, len(GRADES), 1)
        self.freeze(list(self.trunk)[:frozen_stages])

    def features(self, images: Tensor) -> Tensor:
        return self.trunk(images)

    def outputs(self, images: Tensor) -> dict[str, Tensor]:
        features = self.features(images)
        return {"main": self.head(features), "local": self.local(features)}

    def stages(self) -> dict[str, nn.Module]:
        return {f"stage {i}": stage for i, stage in enumerate(self.trunk, 1)}
