"""What every backend does."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..picture import Pixels

MAX_BATCH = 32  # of engines and exported programs


class Outputs(NamedTuple):
    probabilities: np.ndarray  # N x 4, calibrated
    heat: np.ndarray  # N x 4 x H x W, each position's share of each grade's logit
    unfamiliarity: np.ndarray  # N; 1 is the edge of the training data

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class Backend(Protocol):
    name: str
    precision: str
    device: str
    batch: int  # how many frames it is best called with

    def __call__(self, frames: Pixels) -> Outputs:
        """Grade N x H x W x 3 prepared frames, for any N from 1."""
