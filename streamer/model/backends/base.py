"""What every backend does."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from streamer.pixels import Pixels

MAX_BATCH = 32  # of engines and exported programs


class Outputs(NamedTuple):
    probabilities: np.ndarray  # N x 4, calibrated
    heat: np.ndarray  # N x 4 x H x W, each position's share of each grade's logit
    unfamiliarity: np.ndarray  # N; 1 is the edge of the training data
    scene: np.ndarray  # N; how likely it is no endoscope picture

    @classmethod
    def of(
        cls, probabilities: np.ndarray, heat: np.ndarray, unfamiliarity: np.ndarray, scene: np.ndarray | None = None
    ) -> "Outputs":
        """From a graph's outputs. Without a scene check, no frame is taken for a scene."""
        return cls(probabilities, heat, unfamiliarity, np.zeros_like(unfamiliarity) if scene is None else scene)

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


Runner = Callable[[Pixels], Outputs]


class Backend(Protocol):
    name: str
    precision: str
    device: str
    batch: int  # how many frames it is best called with

    def __call__(self, frames: Pixels) -> Outputs:
        """Grade N x H x W x 3 prepared frames, for any N from 1."""
