"""Views in which only a part is diseased. The worst mucosa in sight sets a frame's grade."""

import cv2
import numpy as np

from streamer.pixels import Pixels


def random_part(side: int, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1: about a third to two thirds of a view, on one side of a line or within an ellipse."""
    y, x = np.ogrid[-0.5 : 0.5 : side * 1j, -0.5 : 0.5 : side * 1j]  # type: ignore[misc]
    if rng.random() < 0.7:
        angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
        depth = x * np.cos(angle) + y * np.sin(angle) + rng.uniform(-0.12, 0.12)
    else:
        across, down = x - rng.uniform(-0.15, 0.15), y - rng.uniform(-0.15, 0.15)
        depth = rng.uniform(0.32, 0.45) - np.hypot(across, down * rng.uniform(0.8, 1.25))
    return np.asarray((0.5 + depth / np.exp(rng.uniform(-6, -2))).clip(0, 1), np.float32)


def laid_over(image: Pixels, around: Pixels, part: np.ndarray, alike: float) -> Pixels:
    """That part of the image amid another view, whose colour moves by the share `alike` to the image's."""
    gains = np.divide(cv2.mean(image)[:3], np.maximum(cv2.mean(around)[:3], 1)) ** alike
    return cv2.blendLinear(image, cv2.transform(around, np.diag(gains)), part, 1 - part)
