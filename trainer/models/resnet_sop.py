"""ResNet18's first three stages with first- and second-order pooling."""

import re

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from streamer.errors import GraderError, describe

from .base import timm_model
from .texture import TextureNetwork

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


class ResNetSOP(TextureNetwork):
    def __init__(
        self, pretrained: bool | str = False, reduced: int = 64, sop_steps: int = 5, frozen_stages: int = 0
    ) -> None:
        net = timm_model("resnet18.a1_in1k", pretrained == "timm")
        if pretrained and pretrained != "timm":
            net.load_state_dict(_imagenet_weights())
        first = nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1)
        super().__init__([first, net.layer2, net.layer3], 256, reduced, sop_steps, frozen_stages)
