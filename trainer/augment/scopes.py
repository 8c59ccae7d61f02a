"""How other scopes and processors show the same mucosa. Unlike blur or compression, none of this hides a sign."""

import cv2
import numpy as np

from streamer.model.preparation import equalise
from streamer.pixels import Pixels

from .degrade import noise


def vignette(image: Pixels, loss: float, centre: tuple[float, float] = (0.5, 0.5)) -> Pixels:
    """Light that falls off, by the share `loss` at half a side from the centre."""
    y, x = (np.linspace(-at, 1 - at, side, dtype=np.float32) for at, side in zip(centre, image.shape, strict=False))
    light = (1 + loss / 5 - 4 * loss * (y[:, None] ** 2 + x**2)).clip(0.15)
    return cv2.multiply(image, cv2.merge([light] * 3), dtype=cv2.CV_8U)


def fringe(image: Pixels, right: float, down: float = 0.0) -> Pixels:
    """A moving view through a scope that takes red, green and blue in turn."""

    def moved(channel: Pixels, step: int) -> Pixels:
        move = np.array([[1.0, 0, step * right], [0, 1, step * down]])
        return cv2.warpAffine(channel, move, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)

    return cv2.merge([moved(channel, step) for channel, step in zip(cv2.split(image), (1, 0, -1), strict=True)])


def haze(image: Pixels, black: float) -> Pixels:
    """A film on the lens, or a washed-out processor: black is raised to this level."""
    return cv2.convertScaleAbs(image, alpha=1 - black / 230, beta=black)


def random_scope(image: Pixels, rng: np.random.Generator) -> Pixels:
    kind = rng.choice(["equalise", "vignette", "fringe", "grain", "haze"], p=[0.25, 0.25, 0.15, 0.1, 0.25])
    if kind == "haze":
        return haze(image, rng.uniform(15, 70))
    if kind == "vignette":
        return vignette(image, rng.uniform(0.15, 0.6), (rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7)))
    if kind == "fringe":
        return fringe(image, *rng.uniform(-2, 2, 2))
    if kind == "grain":
        return noise(image, rng.uniform(3, 10), int(rng.integers(2**31)))
    strength = min(rng.uniform(0.4, 1.4), 1)
    enhanced = equalise(image, rng.uniform(1, 2.5), int(rng.integers(3, 10)))
    return cv2.addWeighted(enhanced, strength, image, 1 - strength, 0)
