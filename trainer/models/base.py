"""What every model offers to the training loop, the exporter and the explanations."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from streamer.errors import GraderError, describe
from streamer.grades import GRADES


class Network(nn.Module):
    """A trunk that makes a feature map, and a head that grades it.

    A head has `forward(features)`, the N x 4 logits, and `heat(features)`, an N x 4 x H x W map that sums to them.
    For adapting, `summary(features)` is N x D, and `add(weight, bias)` adds that linear function of it to the logits.
    """

    head: Any
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    training_only: tuple[str, ...] = ()  # submodules that an exported graph drops
    cpu_precision = "int8"  # of its faster graph on a CPU
    _frozen: tuple[nn.Module, ...] = ()

    def features(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def stages(self) -> dict[str, nn.Module]:
        """The modules whose outputs are the stages' feature maps, shallow to deep."""
        raise NotImplementedError

    def as_map(self, features: Tensor) -> Tensor:
        """A stage's output as N x C x H x W."""
        return features

    def classifiers(self) -> list[nn.Module]:
        """The last linear layers."""
        return [module for module in self.head.modules() if isinstance(module, nn.Linear)]

    def states(self, images: Tensor, features: Tensor) -> Tensor | None:
        """Logits for `streamer.states.LEARNED`, from a network that is its own gate."""
        return None

    def outputs(self, images: Tensor) -> dict[str, Tensor]:
        """Everything that a loss may use; "main" holds the logits."""
        return {"main": self.head(self.features(images))}

    def forward(self, images: Tensor) -> Tensor | dict[str, Tensor]:
        return self.outputs(images) if self.training else self.head(self.features(images))

    def freeze(self, modules: Iterable[nn.Module]) -> None:
        self._frozen = tuple(module.requires_grad_(False).eval() for module in modules)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen:
            module.eval()  # or its batch norms would go on learning
        return self


class MeanHead(nn.Module):
    """Average pooling and a linear classifier."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc = nn.Linear(channels, len(GRADES))

    def forward(self, features: Tensor) -> Tensor:
        return self.fc(self.summary(features))

    def summary(self, features: Tensor) -> Tensor:
        return features.mean((2, 3))

    def add(self, weight: Tensor, bias: Tensor) -> None:
        self.fc.weight.data += weight
        self.fc.bias.data += bias

    def heat(self, features: Tensor) -> Tensor:
        return self.fc(features.movedim(1, 3)).movedim(3, 1) / (features.shape[2] * features.shape[3])


def normalise(frames: Tensor, mean: Sequence[float] | Tensor, std: Sequence[float] | Tensor) -> Tensor:
    """N x H x W x 3 uint8 to the N x 3 x H x W that a network takes."""
    centre, scale = (255 * torch.as_tensor(values, device=frames.device) for values in (mean, std))
    return ((frames.float() - centre) * (1 / scale)).permute(0, 3, 1, 2)


def timm_model(name: str, pretrained: bool, **options: Any) -> Any:
    if not timm.is_model(name) or ":" in name:
        known = "phf3, phf3_small, coatnet_0 to 3, efficientnet_lite_sop, efficientnet_sop, resnet18_sop"
        raise GraderError(f"unknown model {name!r}: use {known} or a timm name")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise GraderError(f"could not get {name} with pretrained={pretrained}: {describe(error)[:200]}") from error
