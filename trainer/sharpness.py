"""python -m trainer.sharpness OUT DATA FOLD...

Fit the gate's test of blur to drawn examples of the folds' stills, and write its weights to the file OUT.
"""

import sys
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from streamer.gate import detail_in
from streamer.pixels import Pixels
from streamer.sharpness import BlurTest, measures_of
from streamer.sources.stills import read_picture

from .augment.unreadable import SIDE, example
from .data.layouts import load_data

DRAWS = 80  # of each still; every second one is blurred
HIDDEN = 16
BAR = 0.8  # the probability of blur that sets a picture aside: losing disease costs more than grading one blurred frame


def examples_of(stills: Iterable[Pixels]) -> tuple[np.ndarray, np.ndarray]:
    """Their measures, and which are blurred."""
    rng, kinds = np.random.default_rng(0), [False, True] * (DRAWS // 2)
    measures = [measures_of(detail_in(example(still, blurred, rng))) for still in stills for blurred in kinds]
    return np.array(measures), np.resize(kinds, len(measures))


def fit_blur_test(measures: np.ndarray, blurred: np.ndarray) -> BlurTest:
    scaler = StandardScaler().fit(measures)
    network = MLPClassifier((HIDDEN,), alpha=0.01, learning_rate_init=0.003, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a few stills never settle
        network.fit(scaler.transform(measures), blurred)
    hidden = network.coefs_[0] / scaler.scale_[:, None]
    return BlurTest(
        limits=np.array([measures.min(0), measures.max(0)]),
        hidden=hidden,
        hidden_bias=network.intercepts_[0] - scaler.mean_ @ hidden,
        out=network.coefs_[1].ravel(),
        out_bias=network.intercepts_[1] - np.log(BAR / (1 - BAR)),
    )


def main(out: str, data: str, *folds: str) -> None:
    paths = [still.path for still in load_data(Path(data)).in_folds(folds)]
    stills = (read_picture(path, SIDE) for path in tqdm(paths, unit="still", disable=None))
    save_file(asdict(fit_blur_test(*examples_of(stills))), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
