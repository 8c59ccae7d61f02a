"""The gate's second step: set aside what the model's own features show to be skin, a room or the like."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `export` reads the bars on machines without PyAV
    from .picture.preprocess import Sample

SURE = 0.98  # a frame whose scene score is above this is set aside
LIKELY = 0.5  # and one above this, for `HOLD_S` after a frame that was surely no endoscope picture
HOLD_S = 5.0
_SCENE = "not_endoscope"


class SceneGate:
    """For one source's frames in order. A scope stays outside the body for a while, so a frame speaks for the next."""

    def __init__(self) -> None:
        self._outside_s = -math.inf

    def __call__(self, sample: "Sample") -> "Sample":
        """A scene loses its grade, and the picture that a run would keep of it: that may show a face."""
        if sample.state == _SCENE or sample.scene > SURE:
            self._outside_s = sample.time_s
        if sample.scene > LIKELY and sample.time_s - self._outside_s <= HOLD_S:
            return replace(sample, state=_SCENE, probabilities=None, heat=None, picture=None)
        return sample
