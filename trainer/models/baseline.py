"""Any timm classifier as a grader, with its own head."""

import math
from typing import Any

from torch import Tensor, nn

from streamer.grades import GRADES

from .base import Network, timm_model


class Baseline(Network):
    def __init__(self, name: str, pretrained: bool = False, **options: Any) -> None:
        super().__init__()
        self.net = timm_model(name, pretrained, num_classes=len(GRADES), **options)
        self.mean, self.std = self.net.pretrained_cfg["mean"], self.net.pretrained_cfg["std"]
        self.head = _OwnHead(self)

    def features(self, images: Tensor) -> Tensor:
        return self.net.forward_features(images)

    def stages(self) -> dict[str, nn.Module]:
        names = [stage["module"] for stage in self.net.feature_info][-4:]
        return {name: self.net.get_submodule(name) for name in names}

    def classifiers(self) -> list[nn.Module]:
        return [self.net.get_classifier()]

    def as_map(self, features: Tensor) -> Tensor:
        if features.ndim == 3:  # a transformer's tokens, the class token first
            side = math.isqrt(features.shape[1])
            return features[:, -side * side :].mT.unflatten(2, (side, side))
        return features.movedim(3, 1) if getattr(self.net, "output_fmt", None) == "NHWC" else features


class _OwnHead:
    """timm's head, which stays inside the timm model."""

    def __init__(self, owner: Baseline) -> None:
        self.owner = owner

    def __call__(self, features: Tensor) -> Tensor:
        return self.owner.net.forward_head(features)

    def _last_layer(self) -> Any:
        layers = self.owner.classifiers()[0].modules()
        return [layer for layer in layers if isinstance(layer, nn.Linear | nn.Conv2d)][-1]

    def summary(self, features: Tensor) -> Tensor:
        seen: list[Tensor] = []
        with self._last_layer().register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
            self(features)
        return seen[0].flatten(1)

    def add(self, weight: Tensor, bias: Tensor) -> None:
        layer = self._last_layer()
        layer.weight.data += weight.view_as(layer.weight)
        layer.bias.data += bias

    def heat(self, features: Tensor) -> Tensor:
        """The class activation map, shifted to sum to the logits; one cell where the head has hidden layers."""
        logits, maps, fc = self(features)[..., None, None], self.owner.as_map(features), self.owner.net.get_classifier()
        if not isinstance(fc, nn.Linear) or fc.in_features != maps.shape[1]:
            return logits
        cam = fc(maps.movedim(1, 3)).movedim(3, 1)
        return (cam - cam.mean((2, 3), keepdim=True) + logits) / (maps.shape[2] * maps.shape[3])
