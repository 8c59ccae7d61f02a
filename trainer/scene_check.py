"""The scene check: how likely a frame is to show something other than the bowel, from the trunk's own features."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from streamer.files import write_bytes
from streamer.model.bundle import SCENES, Bundle
from streamer.scenes import SURE

_ROOM = 1.0  # in log-odds, between a site's own stills and the bar


def moments_of(feature_map: Tensor) -> Tensor:
    """Each channel's mean and spread over the positions."""
    centred = feature_map - (mean := feature_map.mean((2, 3), keepdim=True))
    return torch.cat([mean.flatten(1), (centred * centred).mean((2, 3)).sqrt()], 1)


def means_in(moments: np.ndarray) -> np.ndarray:
    """What familiarity reads."""
    return np.hsplit(moments, 2)[0]


class SceneCheck(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Buffer(weight.float()), nn.Buffer(bias.float())

    def forward(self, moments: Tensor) -> Tensor:
        return self.log_odds(moments).sigmoid()

    def log_odds(self, moments: Tensor) -> Tensor:
        return (moments * self.weight).sum(1) + self.bias

    def spare(self, cases: Sequence[Tensor]) -> None:
        """Lower the score until a site's stills and most of each of its videos pass, but for one stray in a hundred."""
        highest = torch.stack([self.log_odds(case).median() for case in cases]).quantile(0.99, interpolation="lower")
        self.bias -= (highest + _ROOM - torch.tensor(SURE).logit()).clamp(min=0)

    @classmethod
    def load(cls, bundle: Bundle) -> Self | None:
        return cls(**load_file(bundle.path(SCENES))) if SCENES in bundle.files else None

    def save(self, bundle: Bundle) -> None:
        write_bytes(bundle.folder / SCENES, save(self.state_dict()))
        bundle.add(SCENES)
