"""Make probabilities mean what they say, on predictions for held-out stills."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax


def calibrated_scores(logits: np.ndarray, calibration: dict[str, Any]) -> np.ndarray:
    return logits / calibration["temperature"] + calibration["bias"]


def calibrated(logits: np.ndarray, calibration: dict[str, Any]) -> np.ndarray:
    return softmax(calibrated_scores(logits, calibration), -1)


def targets_of(grades: np.ndarray | float) -> np.ndarray:
    """An in-between grade is shared between its neighbours."""
    return (1 - np.abs(np.subtract.outer(grades, np.arange(4)))).clip(0)


def balance_weights(grades: Sequence[float], balance: float, weights: Sequence[float] | None = None) -> np.ndarray:
    """Weights that sum to 1, under which a grade's share is its count to the power 1 - balance."""
    targets = targets_of(np.array(grades))
    own = np.ones(len(grades)) if weights is None else np.array(weights)
    shares = own * (targets @ np.maximum(own @ targets, 1) ** -balance)
    return shares / shares.sum()


def fit_temperature(logits: np.ndarray, grades: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The weak pull towards 1 keeps a handful of stills from giving an extreme value."""
    targets = targets_of(grades)

    def cost(log_temperature: float) -> float:
        losses = -(targets * log_softmax(logits / np.exp(log_temperature), 1)).sum(1)
        return float(np.average(losses, weights=weights) + log_temperature**2 / len(grades))

    return round(float(np.exp(minimize_scalar(cost, bounds=(-3, 4), method="bounded").x)), 4)


def calibration_error(probabilities: np.ndarray, grades: np.ndarray) -> float:
    """Expected calibration error of the top grade, in ten bins."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == grades
    return float(
        np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)).sum() / len(grades)
    )
