"""When a video shows something unlike the model's training data."""

import numpy as np

from .smoothing import Smoother

# Above this a frame is unlike the training data. It is still graded: the severest frames are among the least familiar.
UNFAMILIAR = 1.0
_WINDOW_S = 1.0


class UnfamiliarStretches:
    """Follows the readable frames' scores, by their mean over a second."""

    def __init__(self) -> None:
        self.found: list[list[float]] = []  # the times of each stretch's first and last frame
        self._smooth = Smoother(_WINDOW_S)

    def add(self, time_s: float, score: float) -> bool:
        """Whether this moment is in one."""
        if self._smooth(time_s, np.array(score)) <= UNFAMILIAR:
            return False
        if not self.found or time_s - self.found[-1][1] > _WINDOW_S:  # a flicker would make a long list
            self.found.append([time_s, time_s])
        self.found[-1] = [self.found[-1][0], time_s]  # a new pair: a flush may be reading the old one
        return True


def among(stretches: list[list[float]], times: np.ndarray) -> np.ndarray:
    """Which of the times lie in one of the stretches."""
    firsts, lasts = np.reshape(stretches, (-1, 2)).T
    return np.searchsorted(firsts, times, "right") > np.searchsorted(lasts, times, "left")
