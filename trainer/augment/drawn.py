"""Draw stool and dye over the mucosa."""

import cv2
import numpy as np

from streamer.pixels import Pixels


def add_stool(image: Pixels, share: float, rng: np.random.Generator) -> Pixels:
    """Yellow, green or brown stool over that share of the view, lit as the wall is. A little of it may be a film."""
    side, cells = len(image), int(rng.integers(3, 16 if share < 0.5 else 8))
    cover = _patches(side, cells, share, rng).clip(0, rng.uniform(0.5, 1) if share < 0.5 else 1)
    lumps = rng.uniform(0.02, 0.12) * clouds(side, int(rng.integers(8, 24)), rng) + 0.04 * clouds(side, 64, rng)
    light = cv2.blur(image, (15, 15))[..., 0] * (rng.uniform(0.5, 1.05) + lumps)
    green = light * rng.uniform(0.6, 0.9)
    stool = cv2.merge([light, green, green * rng.uniform(0.1, 0.55)]).clip(0, 255).astype(np.uint8)
    return cv2.blendLinear(stool, image, cover, 1 - cover)


def add_dye(image: Pixels, rng: np.random.Generator) -> Pixels:
    """A blue dye absorbs red, some green and hardly any blue. It is sprayed and runs into grooves, or is injected."""
    side, green = len(image), image[..., 1].astype(np.float32)
    grooves = ((cv2.blur(green, (13, 13)) - green) / 25).clip(-0.4, 1.5) * rng.random()
    depth = _patches(side, int(rng.integers(2, 6)), rng.uniform(0.3, 1), rng) * rng.uniform(0.8, 1.7)
    depth = cv2.blur(depth, (9, 9)) * (1 + grooves + 0.2 * clouds(side, 10, rng)).clip(0.2)
    absorbed = (1, rng.uniform(0.05, 0.35), rng.uniform(-0.3, 0))
    return cv2.multiply(image, cv2.exp(cv2.merge([-each * depth for each in absorbed])), dtype=cv2.CV_8U)


def clouds(side: int, cells: int, rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)


def _patches(side: int, cells: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1, and above 0 on that share of the view."""
    depth = clouds(side, cells, rng) + 0.4 * clouds(side, 3 * cells, rng) + 0.7 * clouds(side, 2, rng)
    return ((depth - np.quantile(depth[::4, ::4], 1 - share)) * rng.uniform(2, 6)).clip(0, 1).astype(np.float32)
