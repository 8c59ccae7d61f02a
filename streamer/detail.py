"""How sharp a picture is, whatever its contrast."""

from typing import NamedTuple

import cv2
import numpy as np

from .picture import Pixels


class Detail(NamedTuple):
    """Contrast at two scales, in percent of local brightness, in the sharpest fifth of the picture.

    Blur lowers the fine scale first. A sharp still of any grade has about 1.9 times as much of it as of the coarse.
    """

    fine: float
    coarse: float

    @property
    def blurred(self) -> bool:
        return self.fine < 1.15 or self.fine < 1.35 * self.coarse

    @property
    def soft(self) -> bool:
        """Readable, perhaps, but erosions and granularity are going, and the grade goes down with them."""
        return self.fine < 1.5 * self.coarse


def detail_of(grey: Pixels, where: np.ndarray) -> Detail:
    sharp, soft = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (0.7, 1.6))
    bands = np.abs([cv2.Laplacian(sharp, cv2.CV_32F).take(where), (sharp - soft).take(where)])
    rank = len(where) * 4 // 5
    return Detail(*np.partition(100 * bands / (soft.take(where) + 20), rank)[:, rank].tolist())
