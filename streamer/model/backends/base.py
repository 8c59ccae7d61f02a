"""What every backend does."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from streamer.pixels import Pixels
from streamer.states import LEARNED

MAX_BATCH = 32  # of engines and exported programs
SIZES = (1, MAX_BATCH)  # what a GPU's kernels are chosen for: a live frame, and a file's batch
# A frame is graded if the gate finds it this likely to be readable: losing disease costs more than one blurred grade.
_READABLE = 0.3
_OUTSIDE = 0.2  # unless it is this likely to show a room, which must stay out of the record


class Outputs(NamedTuple):
    probabilities: np.ndarray  # N x 4, calibrated
    heat: np.ndarray  # N x 4 x H x W, each position's share of each grade's logit
    unfamiliarity: np.ndarray  # N; 1 is the edge of the training data
    embedding: np.ndarray  # N x channels, the mean features; N x 0 from a graph of format 1
    states: np.ndarray  # N x 8, the probabilities of `states.LEARNED`; N x 0 without a gate

    @classmethod
    def of(cls, probabilities: np.ndarray, heat: np.ndarray, unfamiliarity: np.ndarray, *more: np.ndarray) -> "Outputs":
        """From a graph's outputs. One of format 1 may end in a score for each frame, which nothing reads."""
        matrices = [each for each in more if each.ndim == 2] + [probabilities[:, :0]] * 2
        return cls(probabilities, heat, unfamiliarity, *matrices[:2])

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def decided_states(self) -> list[str]:
        """What the gate makes of each frame."""
        passes = (self.states[:, 0] > _READABLE) & (self.states[:, LEARNED.index("not_endoscope")] < _OUTSIDE)
        return [LEARNED[index] for index in np.where(passes, 0, 1 + self.states[:, 1:].argmax(1))]


Runner = Callable[[Pixels], Outputs]


class Backend(Protocol):
    name: str
    precision: str
    device: str
    batch: int  # how many frames it is best called with

    def __call__(self, frames: Pixels) -> Outputs:
        """Grade N x H x W x 3 prepared frames, for any N from 1."""
