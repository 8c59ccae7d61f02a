"""Draw what a healthy colon shows and polyp stills seldom do, so that a model doesn't take it for blood or ulcers."""

import cv2
import numpy as np

from streamer.pixels import Pixels


def add_vessels(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Branching vessels: sharp ones at the surface, and softer ones below it."""
    side, scale = len(image), np.exp(rng.uniform(-0.6, 0.5))
    blood = np.zeros((side, side), np.float32)
    for depth in (0.5, 1.5):
        layer = cv2.GaussianBlur(_trees(side, scale, rng).astype(np.float32), (0, 0), depth * scale + 0.3)
        blood += layer * rng.uniform(0.15, 0.7) / 255
    blood *= _clouds(side, 4, rng).clip(-1, 0.5) * 0.5 + 0.8
    return cv2.multiply(image, cv2.exp(cv2.merge([-0.2 * blood, -blood, -0.85 * blood])), dtype=cv2.CV_8U)


def add_stool(image: Pixels, rng: np.random.Generator) -> Pixels:
    """A yellow or brown film or flecks, lit as the wall is, over at most about a third of it."""
    side, cells = len(image), int(rng.integers(3, 16))
    depth = _clouds(side, cells, rng) + 0.4 * _clouds(side, 3 * cells, rng) + 0.7 * _clouds(side, 2, rng)
    depth = depth - np.quantile(depth[::4, ::4], rng.uniform(0.65, 0.97))
    cover = (depth * rng.uniform(1, 5)).clip(0, rng.uniform(0.5, 1)).astype(np.float32)
    light = cv2.blur(image, (9, 9))[..., 0] * (rng.uniform(0.65, 1.05) + 0.04 * _clouds(side, 48, rng))
    green = light * rng.uniform(0.55, 0.82)
    stool = cv2.merge([light, green, green * rng.uniform(0.15, 0.6)]).clip(0, 255).astype(np.uint8)
    return cv2.blendLinear(stool, image, cover, 1 - cover)


def _trees(side: int, scale: float, rng: np.random.Generator) -> Pixels:
    """Wandering lines that fork into thinner and fainter ones."""
    layer = np.zeros((side, side), np.uint8)
    tips = [(rng.random(2) * side, rng.uniform(0, 7), rng.uniform(1, 3) * scale) for _ in range(rng.integers(4, 14))]
    while tips:
        start, angle, width = tips.pop()
        angles = angle + rng.normal(0, 0.3, rng.integers(4, 14)).cumsum()
        path = start + 3 * scale * np.c_[np.cos(angles), np.sin(angles)].cumsum(0)
        sixteenths = (np.vstack([start, path]) * 16).astype(np.int32)
        cv2.polylines(layer, [sixteenths], False, (min(width, 2) * 127,), max(round(width), 1), cv2.LINE_AA, 4)
        if width > 0.7 * scale:
            for turn in (-1, 1):
                tips.append((path[-1], angles[-1] + turn * rng.uniform(0.2, 0.9), width * rng.uniform(0.5, 0.85)))
    return layer


def _clouds(side: int, cells: int, rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
