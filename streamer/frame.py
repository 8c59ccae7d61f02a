"""One analysed frame on its way through the stages. Each stage returns a copy that knows more."""

from typing import NamedTuple

import numpy as np

from .picture.views import View
from .pixels import Pixels
from .states import READABLE


class Prediction(NamedTuple):
    probabilities: np.ndarray  # of MES 0 to 3, calibrated
    heat: np.ndarray  # 4 x H x W, each position's share of each grade's logit
    unfamiliarity: float  # 1 is the edge of the training data
    embedding: np.ndarray  # the network's mean features


class Frame(NamedTuple):
    time_s: float  # 0 for a still
    view: View | None  # where its endoscope picture is; None where there are no pixels
    state: str = READABLE  # until a stage finds a reason against it
    square: Pixels | None = None  # the picture, squashed to a square
    prediction: Prediction | None = None  # of a readable frame
    received: float | None = None  # when a live frame came, by `time.perf_counter`
