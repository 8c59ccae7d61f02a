"""Measure a picture's detail, by scale and by direction."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .pixels import Pixels

_RANKS = np.array([0.5, 0.8, 0.95])  # vessels and edges stand out in the sharpest twentieth, and grain doesn't
_MEDIAN, _UPPER, _PEAK = range(3)
_FINE, _WIDE = 0, 2


class Region:
    """Where to measure, in a square picture: a row of flat indices for each of three sectors."""

    def __init__(self, sectors: np.ndarray, side: int) -> None:
        self.sectors = sectors
        y, x = np.divmod(sectors.ravel(), side)
        doubled = 2 * np.arctan2(y - side / 2, x - side / 2)
        self.outward = np.array([np.cos(doubled), np.sin(doubled)], np.float32)  # opposite directions count alike


class Detail(NamedTuple):
    """Contrasts are in percent of local brightness. `fine` and `coarse` are those of the region's sharpest fifth.

    Blur lowers the fine scale first. A sharp still of any grade has about 1.9 times as much of it as of the coarse.
    But a sensor's grain and a codec's blocks come after the lens, and give a blurred picture fine contrast again.
    """

    fine: float
    coarse: float
    typical: np.ndarray  # three scales by `_RANKS`: the sectors' median, since an instrument is sharp in any picture
    brightness: float
    directions: tuple[float, ...]  # for the coarse scale, then the wide, which an analogue signal's line noise spares

    @property
    def undirected(self) -> "Detail":
        return self._replace(directions=(0.0,) * len(self.directions))

    @property
    def bare(self) -> bool:
        """Flatter than the smoothest mucosa."""
        return bool(self.typical[_WIDE, _PEAK] < 0.85)

    @property
    def flat(self) -> bool:
        """But for grain."""
        return bool(self.coarse < 0.7 or self.typical[_WIDE, _PEAK] < 0.79 * math.sqrt(self.typical[_FINE, _UPPER]))

    @property
    def edged(self) -> bool:
        """Sharp lines cross most of it, though it may be blank between them."""
        return bool(self.typical[_FINE, _PEAK] > max(8, 6 * self.typical[_FINE, _MEDIAN]))

    @property
    def soft(self) -> bool:
        """Readable, perhaps, but erosions and granularity are going, and the grade goes down with them."""
        return self.fine < 1.5 * self.coarse


def detail_of(grey: Pixels, region: Region) -> Detail:
    sharp, soft, shading = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (0.7, 1.6, 3.5))
    bands, light = (cv2.Laplacian(sharp, cv2.CV_32F), sharp - soft, soft - shading), soft.take(region.sectors) + 20
    sizes = np.abs([band.take(region.sectors) for band in bands]) * (percent := 100 / light)
    fine, coarse = _ranks(sizes[:2].reshape(2, -1))[:, _UPPER].tolist()
    typical = np.sort(_ranks(sizes), 1)[:, len(region.sectors) // 2]
    directions = (each for band in bands[1:] for each in _directions(band, region, percent.ravel()))
    return Detail(fine, coarse, typical, float(light.mean()), tuple(directions))


def _ranks(sizes: np.ndarray) -> np.ndarray:
    return np.sort(sizes)[..., (_RANKS * sizes.shape[-1]).astype(int)]


def _directions(band: np.ndarray, region: Region, gain: np.ndarray) -> tuple[float, float]:
    """How far the detail runs in one direction, and how far away from the middle, from 0 to 1.

    Detail around the middle counts as neither, since folds run so. A slope weighs by its size and not by its square,
    or one instrument or fold would outweigh the mucosa.
    """
    x, y = (cv2.Sobel(band, cv2.CV_32F, *axis).take(region.sectors.ravel()) * gain for axis in ((1, 0), (0, 1)))
    size = np.sqrt(x * x + y * y) + 1e-6
    doubled = np.array([x * x - y * y, 2 * x * y]) / (size * size.sum())
    return math.hypot(*doubled.sum(1)), max(0.0, -float((doubled * region.outward).sum()))
