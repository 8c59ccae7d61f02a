"""How sharp a picture is, whatever its contrast and its grain."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .picture import Pixels


class Contrast(NamedTuple):
    """At three scales, in percent of local brightness, in the sharpest fifth of a region."""

    fine: float
    coarse: float
    wide: float
    coarse_peak: float  # in the sharpest twentieth: vessels and edges stand out there, and grain doesn't
    wide_peak: float


class Detail(NamedTuple):
    """Blur lowers the fine scale first. A sharp still of any grade has about 1.9 times as much of it as of the coarse.

    But a sensor's grain and a codec's blocks come after the lens, and give a blurred picture fine contrast again.
    """

    whole: Contrast
    typical: Contrast  # the median of three sectors, since an instrument or an inset is sharp in any picture
    roundness: float  # of the coarse detail: 1 if it runs in all directions alike, 0 if in one

    @property
    def flat(self) -> bool:
        return self.whole.coarse < 0.7 or self._only_grain

    @property
    def blurred(self) -> bool:
        whole, typical = self.whole, self.typical
        bare = whole.fine < max(1.15, 1.35 * whole.coarse)
        # Severe disease can be as evenly textured as grain, but has more contrast.
        grain_on_shading = typical.coarse_peak < 0.96 * min(3, math.sqrt(typical.fine * typical.wide))
        return bare or grain_on_shading or self._only_grain

    @property
    def streaked(self) -> bool:
        """As by motion, which spares the edges along its path."""
        return self.roundness * self.whole.coarse_peak**2 < 0.49 * self.whole.wide**2

    @property
    def soft(self) -> bool:
        """Readable, perhaps, but erosions and granularity are going, and the grade goes down with them."""
        return self.whole.fine < 1.5 * self.whole.coarse

    @property
    def _only_grain(self) -> bool:
        return self.typical.wide_peak < 0.79 * math.sqrt(self.typical.fine)


def detail_of(grey: Pixels, sectors: np.ndarray) -> Detail:
    """`sectors` has a row of flat indices for each."""
    sharp, soft, shading = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (0.7, 1.6, 3.5))
    bands, percent = (cv2.Laplacian(sharp, cv2.CV_32F), sharp - soft, soft - shading), 100 / (soft.take(sectors) + 20)
    sizes = np.abs([band.take(sectors) for band in bands]) * percent
    return Detail(
        Contrast(*_ranks(sizes.reshape(len(bands), -1)).tolist()),
        Contrast(*np.sort(_ranks(sizes))[:, len(sectors) // 2].tolist()),
        _roundness(bands[1], sectors.ravel(), percent.ravel()),
    )


def _ranks(sizes: np.ndarray) -> np.ndarray:
    ranked, count = np.sort(sizes), sizes.shape[-1]
    return np.concatenate([ranked[..., count * 4 // 5], ranked[1:, ..., count * 19 // 20]])


def _roundness(band: np.ndarray, where: np.ndarray, gain: np.ndarray) -> float:
    """A slope weighs by its size and not by its square, or one instrument or fold would outweigh the mucosa."""
    slopes = np.array([cv2.Sobel(band, cv2.CV_32F, *axis).take(where) for axis in ((1, 0), (0, 1))])
    least, most = np.linalg.eigvalsh(slopes * (gain / (np.linalg.norm(slopes, axis=0) + 1e-9)) @ slopes.T)
    return float(least / (most + 1e-9))
