"""A bundle together with the backend that runs it, and with the gate that decides which frames it grades."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from streamer.errors import GraderError
from streamer.frame import Frame, Prediction
from streamer.machine import cores
from streamer.pixels import Pixels, resize
from streamer.states import READABLE

from .backends import open_backend
from .backends.base import Backend, Outputs
from .bundle import Bundle


class Model:
    """A bundle without a gate of its own is gated by the default network."""

    def __init__(
        self, bundle: str | Path | Bundle = "default", backend: str | Backend = "auto", threads: int | None = None
    ) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)
        self.backend, self.why = (
            open_backend(self.bundle, backend, threads) if isinstance(backend, str) else (backend, "given")
        )
        self.threads = min(threads or cores(), 6)  # batches that are worked on at once
        on_cpu = self.backend.device == "CPU"
        self._gate = None if self.bundle.has_gate else Model("default", "onnx" if on_cpu else "auto", threads)

    def classify(self, frames: Sequence[Frame]) -> list[Frame]:
        """The same frames: each one that was readable so far with its prediction, or with the gate's reason."""
        frames = self._gate.classify(frames) if self._gate else list(frames)
        squares = {row: f.square for row, f in enumerate(frames) if f.state == READABLE and f.square is not None}
        if squares:
            outputs = self.predict(list(squares.values()))
            states = [READABLE] * len(squares) if self._gate else outputs.decided_states()
            for row, state, *parts in zip(squares, states, *outputs[:4], strict=True):
                frames[row] = frames[row]._replace(
                    state=state, prediction=Prediction(*parts) if state == READABLE else None
                )
        return frames

    def predict(self, squares: Sequence[Pixels]) -> Outputs:
        """The network's outputs, whatever a gate says."""
        prepare = self.bundle.preparation
        side = prepare.picture_size
        outputs = self.backend(
            np.stack([prepare(each if len(each) == side else resize(each, side, side)) for each in squares])
        )
        if not np.isfinite(outputs.probabilities).all():
            raise GraderError(f"backend {self.backend.name} returned probabilities that are not numbers")
        return outputs

    def summary(self) -> dict[str, Any]:
        """What a report says of the model."""
        return {
            "name": self.bundle.name,
            "architecture": self.bundle.architecture["name"],
            "id": self.bundle.identity(),
            "gate": (self._gate or self).bundle.identity(),
            "trained_on": self.bundle.training.get("data", ""),
            "note": self.bundle.training.get("note", ""),
            "caution": self.bundle.training.get("caution", ""),
            "backend": self.backend.name,
            "precision": self.backend.precision,
            "device": self.backend.device,
            "why": self.why,
        }
