"""Draw examples for the gate's test of sharpness: one still, as a steady or a moving scope and any recorder give it.

Each class gets the same colours, clutter, grain and compression, so only the lens's part can tell them apart.
"""

from functools import partial

import cv2
import numpy as np

from streamer.pixels import Pixels, resize

from . import degrade
from .clutter import add_clutter
from .drawn import add_vessels

SIDE = 256
# A blur's strength is its deviation in pixels; motion of 5.6 pixels for each hides about as much.
_MOST_READABLE = 1.6
_BLURRED = (3.0, 12.0)


def example(still: Pixels, blurred: bool, rng: np.random.Generator) -> Pixels:
    picture, choice = _lit(_view(still, rng), rng), rng.random()
    if blurred and choice < 0.15:
        picture = _against_the_wall(picture, rng)
    elif blurred:
        picture = _blur(picture, float(np.interp(rng.random() ** 2, (0, 1), _BLURRED)), rng)
    elif choice < 0.4:
        picture = _blur(picture, rng.uniform(0.3, _MOST_READABLE), rng)
    if rng.random() < 0.25:
        picture = add_clutter(picture, np.full((SIDE, SIDE), 255, np.uint8), rng)
    return _recorded(picture, rng)


def _view(still: Pixels, rng: np.random.Generator) -> Pixels:
    """Often a close-up, or with fainter detail: HyperKvasir has little smooth, healthy wall."""
    if rng.random() < 0.5:
        side = int(SIDE * rng.uniform(0.65, 1))
        top, left = rng.integers(0, SIDE - side + 1, 2)
        still = np.ascontiguousarray(np.rot90(still[top : top + side, left : left + side], int(rng.integers(4))))
        still = cv2.resize(still, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.35:
        kept = rng.uniform(0.3, 1)
        still = cv2.addWeighted(still, kept, _shading(still, 6), 1 - kept, 0)
        still = add_vessels(still, rng) if rng.random() < 0.3 else still
    return _with_blood(still, rng) if rng.random() < 0.12 else still


def _with_blood(picture: Pixels, rng: np.random.Generator) -> Pixels:
    """Pools and streaks have soft edges in the sharpest picture."""
    cells = rng.standard_normal(rng.integers(3, 20, 2), np.float32)
    depth = (0.5 + 0.4 * cv2.resize(cells, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)).clip(0, 1)
    return (picture * (1 - depth[..., None] * rng.uniform(0.4, 1) * np.array([0.5, 0.9, 0.9]))).astype(np.uint8)


def _shading(picture: Pixels, sigma: float) -> Pixels:
    return cv2.resize(degrade.defocus(resize(picture, 64, 64), sigma), (SIDE, SIDE))


def _lit(picture: Pixels, rng: np.random.Generator) -> Pixels:
    if (choice := rng.random()) < 0.15:  # blood
        return degrade.tone(picture, (rng.uniform(0.7, 1), *[rng.uniform(0.3, 0.6)] * 2))
    if choice < 0.3:  # haze
        black = rng.uniform(20, 80)
        return cv2.convertScaleAbs(picture, alpha=1 - black / 220, beta=black)
    if choice < 0.4:
        return degrade.tone(picture, [rng.uniform(0.45, 0.8)] * 3)
    return degrade.random_colour(picture, rng) if choice < 0.75 else picture


def _blur(picture: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
    pixels = 2 * int(2.8 * strength) + 1
    blurs = (
        partial(degrade.defocus, sigma=strength),
        partial(_through_an_aperture, radius=2 * strength),
        partial(degrade.motion_blur, pixels=pixels, degrees=rng.uniform(0, 180)),
        partial(degrade.zoom_blur, zoom=pixels / 60, centre=(rng.uniform(0.35, 0.65), rng.uniform(0.35, 0.65))),
    )
    return blurs[rng.choice(len(blurs), p=(0.27, 0.22, 0.37, 0.14))](picture)


def _through_an_aperture(picture: Pixels, radius: float) -> Pixels:
    y, x = np.ogrid[(span := slice(-int(radius) - 1, int(radius) + 2)), span]
    disc = (radius + 0.5 - np.hypot(x, y)).clip(0, 1)
    return cv2.filter2D(picture, -1, disc / disc.sum())


def _against_the_wall(picture: Pixels, rng: np.random.Generator) -> Pixels:
    shading = _shading(picture, rng.uniform(2, 8))
    wall = rng.uniform(90, 230) * np.array([1, *rng.uniform(0.15, 0.7) * np.array([1, rng.uniform(0.6, 1)])])
    return (wall + rng.uniform(0, 0.8) * (shading - shading.mean((0, 1)))).clip(0, 255).astype(np.uint8)


def _recorded(picture: Pixels, rng: np.random.Generator) -> Pixels:
    if rng.random() < 0.5:
        white = rng.standard_normal((SIDE, SIDE, rng.choice([1, 3])), np.float32)
        down = rng.uniform(0.1, 0.7)
        across = rng.uniform(1, 8) if rng.random() < 0.3 else down  # an analogue signal's noise runs along its lines
        grain = cv2.GaussianBlur(white, (0, 0), across, sigmaY=down).reshape(SIDE, SIDE, -1)
        picture = (picture + grain * (rng.uniform(0.5, 5) / grain.std())).clip(0, 255).round().astype(np.uint8)
    if rng.random() < 0.2:
        picture = degrade.sharpen(picture, rng.uniform(0.3, 1.5), rng.uniform(0.8, 1.6))
    if (choice := rng.random()) < 0.4:
        return degrade.h264(picture, int(rng.integers(18, 41)))
    return degrade.jpeg(picture, int(rng.integers(15, 90))) if choice < 0.65 else picture
