"""Whether a picture is blurred, judged from its detail by a small network. `trainer.sharpness` fits that."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from .detail import Detail

WEIGHTS = Path(__file__).with_suffix(".safetensors")


def measures_of(detail: Detail) -> np.ndarray:
    sizes = np.array([detail.fine, detail.coarse, detail.brightness, *detail.typical.flat])
    return np.append(np.log(sizes + 0.02), detail.directions)


@dataclass(frozen=True)
class BlurTest:
    limits: np.ndarray  # the least and the greatest of each measure in the fit: beyond them, a network only guesses
    hidden: np.ndarray
    hidden_bias: np.ndarray
    out: np.ndarray
    out_bias: np.ndarray

    def __call__(self, detail: Detail) -> bool:
        hidden = measures_of(detail).clip(*self.limits) @ self.hidden + self.hidden_bias
        return bool(hidden.clip(0) @ self.out + self.out_bias > 0)


@cache
def blur_test() -> BlurTest:
    return BlurTest(**load_file(WEIGHTS))
