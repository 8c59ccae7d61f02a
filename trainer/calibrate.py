"""Make probabilities mean what they say, on predictions for held-out stills."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax


def calibrated_scores(logits: np.ndarray, calibration: dict[str, Any]) -> np.ndarray:
    return logits / calibration["temperature"] + calibration["bias"]


def calibrated(logits: np.ndarray, calibration: dict[str, Any]) -> np.ndarray:
    return softmax(calibrated_scores(logits, calibration), -1)


def targets_of(grades: np.ndarray | float) -> np.ndarray:
    """An in-between grade is shared between its neighbours."""
    return (1 - np.abs(np.subtract.outer(grades, np.arange(4)))).clip(0)


def fit_calibration(
    logits: np.ndarray, grades: np.ndarray, weights: np.ndarray | None = None, bias: bool = False
) -> dict[str, Any]:
    """A temperature, which changes no frame's grade, and optionally a bias per grade, which does.

    The weak pull towards "no change" keeps a handful of stills from giving extreme values.
    """
    targets = targets_of(grades)

    def cost(x: np.ndarray) -> float:
        losses = -(targets * log_softmax(logits / np.exp(x[0]) + bias * x[1:], 1)).sum(1)
        return float(np.average(losses, weights=weights) + (x**2).sum() / len(grades))

    best = minimize(cost, np.zeros(5), method="L-BFGS-B", bounds=[(-3, 4)] * 5).x
    return {"temperature": round(float(np.exp(best[0])), 4), "bias": (bias * best[1:]).round(4).clip(-4).tolist()}


def calibration_error(probabilities: np.ndarray, grades: np.ndarray) -> float:
    """Expected calibration error of the top grade, in ten bins."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == grades
    return float(
        np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)).sum() / len(grades)
    )
