"""Change what a view looks at, and keep its worst mucosa.

Colitis is photographed down the lumen, and HyperKvasir's healthy frames are aimed at a polyp. Without these changes a
model takes a tube for disease, and a lump for health. A drawn lumen doesn't help: the model tells it from a real one.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from streamer.model.preparation import fill_hidden
from streamer.pixels import Pixels


def add_lump(image: Pixels, donor: Pixels, rng: np.random.Generator) -> Pixels:
    """Paste the middle of a healthy view somewhere."""
    side = len(image)
    centre, axes = rng.uniform(0.25, 0.75, 2) * side, rng.uniform(0.17, 0.33, 2) * side
    mask = np.zeros((side, side), np.float32)
    cv2.ellipse(mask, (centre.tolist(), (2 * axes).tolist(), rng.uniform(0, 180)), (1,), -1)
    moved = cv2.warpAffine(donor, np.c_[np.eye(2), centre - side / 2], (side, side), borderMode=cv2.BORDER_REFLECT)
    return _paste(image, moved, cv2.blur(mask, (side // 16, side // 16)))


def add_lumen(image: Pixels, donors: Sequence[Pixels], rng: np.random.Generator) -> Pixels:
    """The image's mucosa on the deepest donor's folds and shading, with its pixels where they are too dark to grade."""
    donor = min(donors, key=lambda view: _shade(view).min())
    mask = cv2.resize(((rng.uniform(0.7, 1.0) - _shade(donor)) / 0.2).clip(0, 1), image.shape[1::-1])
    return _paste(_reshaped(image, donor), donor, mask, lit=(mask < 0.5).astype(np.uint8))


def keep_patch(image: Pixels, around: Pixels, visible: Pixels, rng: np.random.Generator) -> tuple[Pixels, np.ndarray]:
    """A lit patch of the image amid another view's mucosa, and how much of each pixel is the patch's."""
    side = len(image)
    lit = (visible > 0) & (_red(image) > 0.6 * cv2.mean(image, visible)[0])
    axes = 2 * side * rng.uniform(0.22, 0.42, 2)
    ellipses = [((side * rng.uniform(0.15, 0.85, 2)).tolist(), axes.tolist(), rng.uniform(0, 180)) for _ in range(3)]
    masks = (cv2.ellipse(np.zeros((side, side), np.float32), ellipse, (1,), -1) for ellipse in ellipses)
    seam = int(side * rng.uniform(0.03, 0.15)) + 1
    mask = cv2.blur(max(masks, key=lambda each: each[lit].sum()), (seam, seam)).clip(0, 1)
    return _paste(image, around, 1 - mask), mask


def flattest(views: Sequence[tuple[Pixels, Pixels]]) -> Pixels:
    """Of some views and their masks, the one most like a lit, flat wall: no fold, lump, lumen or hidden part."""

    def relief(view: Pixels, visible: Pixels) -> float:
        red = cv2.medianBlur(_red(view[::4, ::4]), 3).astype(np.float32)
        edges = np.abs(cv2.Laplacian(cv2.GaussianBlur(red, (0, 0), 1), cv2.CV_32F)).mean()
        return float((edges + 0.3) / (red.mean() + 1) + (visible == 0).mean() + (view[::4, ::4, 1] > 235).mean() / 10)

    return fill_hidden(*min(views, key=lambda pair: relief(*pair)))


def _paste(image: Pixels, donor: Pixels, mask: np.ndarray, lit: Pixels | None = None) -> Pixels:
    """In the image's colours, as measured where it is `lit`."""
    gains = np.divide(cv2.mean(image, lit)[:3], np.maximum(cv2.mean(donor, lit)[:3], 1))
    return cv2.blendLinear(cv2.transform(donor, np.diag(gains)), image, mask, 1 - mask)


def _red(view: Pixels) -> Pixels:
    """Shape without disease: blood and vessels barely show in red."""
    return np.ascontiguousarray(view[..., 0])


def _shade(view: Pixels) -> np.ndarray:
    """Broad brightness, as a share of its mean."""
    light = cv2.blur(cv2.resize(_red(view), (24, 24), interpolation=cv2.INTER_AREA).astype(np.float32), (3, 3)) + 1
    return light / light.mean()


def _reshaped(image: Pixels, donor: Pixels) -> Pixels:
    own = cv2.GaussianBlur(cv2.medianBlur(_red(image[::2, ::2]), 11), (0, 0), 2).astype(np.float32)
    shape = cv2.medianBlur(_red(donor), 5).astype(np.float32)
    gain = (shape + 8) / (cv2.resize(own, image.shape[1::-1]) + 8) * (own.mean() / max(shape.mean(), 1))
    return cv2.multiply(image, cv2.merge([gain.clip(0, 2.5)] * 3), dtype=cv2.CV_8U)
