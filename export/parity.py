"""Compare a graph with the torch model that it came from."""

from dataclasses import dataclass

import numpy as np
from safetensors.numpy import save

from streamer.model.backends.base import Outputs, Runner
from streamer.model.backends.verify import score_errors
from streamer.model.bundle import INPUT
from streamer.model.preparation import Preparation
from streamer.pixels import Pixels
from streamer.states import READABLE

from .frames import extreme_frames, synthetic_frames

# The least share of real frames with the same grade; the largest mean errors of a frame's worst probability, and of
# its unfamiliarity.
LIMITS = {"fp32": (0.995, 0.001, 0.002), "fp16": (0.99, 0.01, 0.02), "int8": (0.97, 0.05, 0.1)}


@dataclass(frozen=True)
class Parity:
    frames: int
    real: bool
    same_grade: float
    mean_error: float
    finite: bool  # on the extreme frames too
    unfamiliarity_error: float | None = None  # a stored check may lack it

    def passes(self, precision: str) -> bool:
        same_grade, mean_error, unfamiliarity_error = LIMITS[precision]
        close = self.mean_error <= mean_error and (self.unfamiliarity_error or 0) <= unfamiliarity_error
        return self.finite and close and (self.same_grade >= same_grade or not self.real)

    def __str__(self) -> str:
        kind = "real" if self.real else "synthetic"
        text = f"same grade on {self.same_grade:.1%} of {self.frames} {kind} frames"
        text += f", mean probability error {self.mean_error:.5f}"
        if self.unfamiliarity_error is not None:
            text += f", unfamiliarity off by {self.unfamiliarity_error:.1%}"
        return text if self.finite else f"{text}, and outputs that are not numbers"


def probe_of(model: Runner, preparation: Preparation) -> bytes:
    """Frames with their outputs. They are synthetic, so that a bundle never holds a patient's picture."""
    frames = synthetic_frames(preparation)
    probe = {INPUT: frames, **{name: each for name, each in model(frames)._asdict().items() if each.size}}
    return save({name: array.copy() for name, array in probe.items()})


def in_batches(runner: Runner, frames: Pixels) -> Outputs:
    return Outputs.joined([runner(frames[at : at + 4]) for at in range(0, len(frames), 4)])


def _grades(outputs: Outputs) -> np.ndarray:
    """-1 for a frame that the gate sets aside."""
    passes = np.array(outputs.decided_states()) == READABLE if outputs.states.size else True
    return np.where(passes, outputs.probabilities.argmax(1), -1)


class Reference:
    def __init__(self, model: Runner, preparation: Preparation, real: Pixels | None) -> None:
        self._frames = synthetic_frames(preparation, 8) if real is None else real
        self._real, self._extremes = real is not None, extreme_frames(preparation)
        self._expected = in_batches(model, self._frames)

    def compare(self, runner: Runner) -> Parity:
        outputs = in_batches(runner, self._frames)
        errors = np.abs(outputs.probabilities - self._expected.probabilities)
        drift = score_errors(outputs.unfamiliarity, self._expected.unfamiliarity)
        return Parity(
            len(self._frames),
            self._real,
            round(float((_grades(outputs) == _grades(self._expected)).mean()), 4),
            round(float(np.nan_to_num(errors, nan=1).max(1).mean()), 6),
            all(np.isfinite(output).all() for output in (*outputs, *runner(self._extremes))),
            round(float(np.nan_to_num(drift, nan=1, posinf=1).mean()), 6),
        )
