"""The mean of the last moments' values."""

from collections import deque

import numpy as np


class Smoother:
    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._recent: deque[tuple[float, np.ndarray]] = deque()

    def __call__(self, time_s: float, probabilities: np.ndarray) -> np.ndarray:
        while self._recent and self._recent[0][0] <= time_s - self._window_s + 1e-6:
            self._recent.popleft()
        self._recent.append((time_s, probabilities))
        return np.mean([recent for _, recent in self._recent], axis=0)
