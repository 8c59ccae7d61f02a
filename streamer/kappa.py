"""Quadratic weighted kappa of confusion matrices, many at once, for the base install and for bootstraps."""

import numpy as np

_DISTANCE = (np.arange(4)[:, None] - np.arange(4)) ** 2


def confusion(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Rows are the reference's grades."""
    return np.bincount(4 * truth + predicted, minlength=16).reshape(4, 4)


def quadratic_kappa(matrices: np.ndarray) -> np.ndarray:
    """Of ... x 4 x 4 counts; NaN where both sides give a single grade."""
    expected = matrices.sum(-1, keepdims=True) * matrices.sum(-2, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - (matrices * _DISTANCE).sum((-2, -1)) * matrices.sum((-2, -1)) / (expected * _DISTANCE).sum((-2, -1))


def kappa_interval(matrix: np.ndarray) -> list[float] | None:
    """The 95% percentile bootstrap interval, resampling cases."""
    if np.isnan(quadratic_kappa(matrix)):
        return None
    resampled = np.random.default_rng(0).multinomial(matrix.sum(), matrix.ravel() / matrix.sum(), 5000)
    return np.nanpercentile(quadratic_kappa(resampled.reshape(-1, 4, 4)), [2.5, 97.5]).round(4).tolist()
