"""A bundle together with the backend that runs it, and with the gate that decides which frames it grades."""

import logging
import math
import threading
import time
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from streamer.errors import GraderError
from streamer.frame import Frame, Prediction
from streamer.machine import cores
from streamer.parallel import parallel_map
from streamer.pixels import Pixels, resize
from streamer.states import READABLE

from .backends import open_backend
from .backends.base import Backend, Outputs
from .backends.builds import Patience
from .bundle import ONNX, Bundle

if TYPE_CHECKING:
    from torch import Tensor

    from .backends.cuda import CudaBackend

_USUAL_FPS = 30
_reopening = threading.Lock()

log = logging.getLogger("streamer")


def frames_in(seconds: float, fps: float | None) -> float:
    """About how many frames a job of that length grades."""
    return max(seconds, 0) * (fps or _USUAL_FPS)


class Model:
    """A bundle without a gate of its own is gated by the default network.

    `auto` starts with what is built already, and `for_job` builds what a job is long enough to wait for. Where all
    the work is known at the start, `frames` settles that once and for all.
    """

    def __init__(
        self,
        bundle: str | Path | Bundle = "default",
        backend: str | Backend = "auto",
        threads: int | None = None,
        frames: float | None = None,
    ) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)
        self.threads = min(threads or cores(), 6)  # batches that are worked on at once
        self._asked, self._cores = backend, threads
        runs_on_cpu = any(ONNX[precision] in self.bundle.files for precision in ("fp32", "int8"))
        self._open(Patience(0 if backend == "auto" and runs_on_cpu else math.inf))
        if frames is not None:
            self.for_job(frames)
            self._wanted_s = math.inf

    def _open(self, patience: Patience) -> None:
        asked, gate = self._asked, None
        backend, why = (
            open_backend(self.bundle, asked, self._cores, patience) if isinstance(asked, str) else (asked, "given")
        )
        if not self.bundle.has_gate:
            default, on_cpu = Bundle.load(), backend.device == "CPU"
            gates, gates_why = open_backend(default, "onnx" if on_cpu else "auto", self._cores, patience)
            gate = Model(default, gates, self._cores)
            if gates.device == "CPU" and not on_cpu:
                why += f"; its gate is on the CPU ({gates_why})"
        self.backend: Backend = backend
        self._gate: Model | None = gate
        self.why, self._wanted_s = why, patience.wanted_s

    def for_job(self, frames: float) -> "Model":
        """The model to grade about that many frames with. It keeps its backend, whatever a later job builds."""
        if self._wanted_s == math.inf:  # set last, so nothing is half done
            return self
        with _reopening:
            if self._wanted_s < math.inf and frames and (cpu_s := frames * self._cpu_s) >= self._wanted_s:
                self._open(Patience(cpu_s))
                log.warning(
                    "This job runs on %s, with backend %s: %s", self.backend.device, self.backend.name, self.why
                )
            return copy(self)

    @cached_property
    def _cpu_s(self) -> float:
        """What a frame takes on this machine's CPU, timed as the pipeline would run it."""
        backend = self.backend if self.backend.device == "CPU" else open_backend(self.bundle, "onnx", self._cores)[0]
        side = self.bundle.preparation.size
        batches, began = np.zeros((self.threads, backend.batch, side, side, 3), np.uint8), time.perf_counter()
        count = sum(len(outputs.probabilities) for outputs in parallel_map(backend, batches, self.threads))
        return (time.perf_counter() - began) / count + (self._gate._cpu_s if self._gate else 0)

    def classify(self, frames: Sequence[Frame], on_card: "Mapping[int, Tensor] | None" = None) -> list[Frame]:
        """The same frames: each one that was readable so far with its prediction, or with the gate's reason.

        `on_card` has, by row, the squares that are on the GPU too.
        """
        frames = self._gate.classify(frames, on_card) if self._gate else list(frames)
        squares = {row: f.square for row, f in enumerate(frames) if f.state == READABLE and f.square is not None}
        if squares:
            there = [on_card[row] for row in squares] if on_card and squares.keys() <= on_card.keys() else []
            outputs = self.predict(list(squares.values()), there)
            states = [READABLE] * len(squares) if self._gate else outputs.decided_states()
            for row, state, *parts in zip(squares, states, *outputs[:4], strict=True):
                frames[row] = frames[row]._replace(
                    state=state, prediction=Prediction(*parts) if state == READABLE else None
                )
        return frames

    def predict(self, squares: Sequence[Pixels], on_card: "Sequence[Tensor]" = ()) -> Outputs:
        """The network's outputs, whatever a gate says. `on_card` are the same squares, if they are on the GPU too."""
        prepare = self.bundle.preparation
        side = prepare.picture_size
        if (there := self._prepared_on_card(on_card)) is not None:
            outputs = cast("CudaBackend", self.backend)(there)
        else:
            outputs = self.backend(
                np.stack([prepare(each if len(each) == side else resize(each, side, side)) for each in squares])
            )
        if not np.isfinite(outputs.probabilities).all():
            raise GraderError(f"backend {self.backend.name} returned probabilities that are not numbers")
        return outputs

    def _prepared_on_card(self, squares: "Sequence[Tensor]") -> "Tensor | None":
        if not squares or self.backend.device == "CPU":
            return None
        from streamer.picture.card_pixels import prepared, prepares

        preparation = self.bundle.preparation
        return prepared(squares, preparation) if prepares(preparation, len(squares[0])) else None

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
