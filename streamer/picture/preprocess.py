"""From a decoded frame to what the model sees, and from the model's outputs back to the frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from av import VideoFrame

from streamer.errors import GraderError
from streamer.gate import READABLE, Gate, is_soft
from streamer.model.backends.base import Backend
from streamer.model.preparation import Preparation
from streamer.pixels import Pixels
from streamer.settings import Settings

from .shrink import Shrinker

PICTURE_SIDE = 400  # of the pictures that a run keeps


@dataclass
class Sample:
    """One analysed frame on its way through the stages."""

    time_s: float
    state: str
    square: Pixels | None = None  # the picture as the gate saw it
    prepared: Pixels | None = None
    picture: Pixels | None = None  # one frame a second has one, to keep
    soft: bool = False  # as the first readable frame of its second is
    twins: Sequence[str] = ()  # see `Shrinker.twins`
    probabilities: np.ndarray | None = None
    heat: np.ndarray | None = None
    unfamiliarity: float = 0.0
    scene: float = 0.0  # how likely the model finds it to be no endoscope picture


class Intake:
    """Finds the picture, gates it and prepares it, for one source's frames in order."""

    def __init__(self, name: str, preparation: Preparation, settings: Settings, pixel_aspect: float = 1.0) -> None:
        self.shrinker = Shrinker(name, settings.crop, pixel_aspect)
        self._preparation, self._keeps_pictures = preparation, settings.pictures
        self._gate = Gate(preparation.gate_gains)
        self._second, self._soft = -1, False

    def __call__(self, time_s: float, frame: VideoFrame) -> Sample:
        if frame.is_corrupt:
            return Sample(time_s, "damaged")
        self.shrinker.follow(frame, time_s)
        picture = self.shrinker.square(frame, self._preparation.picture_size)
        sample = Sample(time_s, self._gate(picture, time_s), picture)
        if sample.state == READABLE:
            insets = self._gate.insets(picture, time_s) if self._preparation.hide_overlays else None
            sample.prepared = self._preparation(picture, insets)
            if int(time_s) > self._second:
                self._second, self._soft = int(time_s), is_soft(picture)
                sample.picture = self.shrinker.to_scale(frame, PICTURE_SIDE) if self._keeps_pictures else None
            sample.soft, sample.twins = self._soft, self.shrinker.twins(frame)
        return sample


def classify(backend: Backend, samples: Sequence[Sample]) -> None:
    """Grade the readable samples, in one batch."""
    if not (readable := [sample for sample in samples if sample.prepared is not None]):
        return
    outputs = backend(np.stack([sample.prepared for sample in samples if sample.prepared is not None]))
    if not np.isfinite(outputs.probabilities).all():
        raise GraderError(f"backend {backend.name} returned probabilities that are not numbers")
    for sample, probabilities, heat, unfamiliarity, scene in zip(readable, *outputs, strict=True):
        sample.prepared, sample.unfamiliarity, sample.scene = None, float(unfamiliarity), float(scene)
        sample.probabilities, sample.heat = probabilities, heat
