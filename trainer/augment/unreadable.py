"""Draw what a gate must set aside, from readable views. Real examples of most states are few or none."""

import string
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from streamer.pixels import Pixels, resize

from . import degrade, drawn
from .faces import draw_face
from .patches import random_part
from .scopes import fringe

# A blur's strength is its deviation, as a share of the view's side. Readable views get up to 0.007.
_BLUR = (0.012, 0.055)


def blur(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Out of focus, or smeared by a scope that moves sideways or ahead."""
    sigma = len(view) * float(np.interp(rng.random() ** 2, (0, 1), _BLUR))
    pixels = 2 * int(2.8 * sigma) + 1  # motion of this length hides about as much
    kinds = (
        partial(degrade.defocus, sigma=sigma),
        partial(_through_an_aperture, radius=2 * sigma),
        partial(degrade.motion_blur, pixels=pixels, degrees=rng.uniform(0, 180)),
        partial(degrade.zoom_blur, zoom=pixels / 45, centre=(rng.uniform(0.35, 0.65), rng.uniform(0.35, 0.65))),
    )
    view = kinds[rng.choice(len(kinds), p=(0.3, 0.2, 0.42, 0.08))](view)
    return fringe(view, *rng.uniform(-8, 8, 2)) if rng.random() < 0.15 else view


def red_out(view: Pixels, rng: np.random.Generator) -> Pixels:
    """The lens against the wall, or a fold so near that it hides most of the view."""
    side = len(view)
    shading = cv2.resize(degrade.defocus(resize(view, 32, 32), rng.uniform(2, 6)), (side, side)).astype(np.float32)
    green = rng.uniform(0.1, 0.85)
    colour = rng.uniform(90, 330) * np.array([1, green, green * rng.uniform(0.2, 0.9)])
    relief = max(rng.uniform(-0.2, 0.9), 0)
    wall = (colour + relief * (shading - shading.mean((0, 1)))).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.55:
        return wall
    cover = cv2.blur(cv2.dilate(random_part(side, rng), np.ones((side // 3, side // 3), np.uint8)), (9, 9))
    shadowed = degrade.tone(view, [rng.uniform(0.2, 1)] * 3)  # the exposure follows the wall
    return fringe(cv2.blendLinear(wall, shadowed, cover, 1 - cover), *rng.uniform(-6, 6, 2) * rng.integers(2))


def other_light(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Narrow-band imaging shows the green band as red, and the blue band as both green and blue."""
    _, green, blue = (channel / max(channel.mean(), 1) for channel in cv2.split(view.astype(np.float32)))
    vessels = blue * (green / cv2.blur(green + 0.05, (15, 15))) ** rng.uniform(0.2, 0.9)
    greenness = np.exp(rng.uniform(-0.12, 0.55))
    level = rng.uniform(70, 150) / max(greenness, 1)
    bands = [green * level, vessels * level * greenness, vessels * level * greenness * rng.uniform(0.72, 1.1)]
    return np.dstack(bands).clip(0, 255).astype(np.uint8)


def no_signal(view: Pixels, rng: np.random.Generator) -> Pixels:
    """What a capture card or a processor shows without a picture: bars, snow, or one colour with perhaps a menu."""
    side, kind = len(view), rng.random()
    if kind < 0.35:
        colours = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]
        first = int(rng.integers(4)) * (rng.random() < 0.5)
        bars = np.array([colours[first : rng.integers(first + 2, 9)]]) * rng.uniform(170, 255)
        screen = cv2.resize(bars.astype(np.uint8), (side, side), interpolation=cv2.INTER_NEAREST)
        if rng.random() < 0.6:
            blocks = (rng.integers(0, 2, (2, 7, 3)) * rng.uniform(30, 255, (2, 7, 1))).astype(np.uint8)
            screen[-(side // 3) :] = cv2.resize(blocks, (side, side // 3), interpolation=cv2.INTER_NEAREST)
        return screen
    if kind < 0.55:
        snow = rng.integers(0, 256, (cells := int(rng.integers(side // 3, 3 * side)), cells, rng.choice([1, 3])))
        return resize(np.broadcast_to(snow, (cells, cells, 3)).astype(np.uint8), side, side)
    red = rng.uniform(0, 255)
    colour = (
        (red,) * 3
        if rng.random() < 0.35
        else (red / 4, *rng.uniform(red / 4, 255, 2) * rng.permutation([1, rng.random()]))
    )
    screen = np.full_like(view, colour)
    for line in range(rng.integers(-3, 10)):
        words = "".join(rng.choice(list(string.ascii_letters + "  "), rng.integers(5, 24)))
        cv2.putText(
            screen, words, (side // 10, side * (line + 2) // 12), 0, side / 550, (255 if max(colour) < 200 else 0,) * 3
        )
    return screen


def _through_an_aperture(view: Pixels, radius: float) -> Pixels:
    y, x = np.ogrid[(span := slice(-int(radius) - 1, int(radius) + 2)), span]
    disc = (radius + 0.5 - np.hypot(x, y)).clip(0, 1)
    return cv2.filter2D(view, -1, disc / disc.sum())


def towards_mucosa(photograph: Pixels, rng: np.random.Generator) -> Pixels:
    """In the colours of skin or of a warm light, so that colour alone doesn't tell a room from the bowel."""
    if rng.random() < 0.5:  # as blood colours tissue: redder where it is darker
        grey = cv2.cvtColor(cv2.cvtColor(photograph, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        levels = (np.arange(256)[:, None, None] / 255) ** (0.8 * rng.uniform(1.1, 1.8) ** np.array([0, 1, 1.1]))
        kept = rng.uniform(0, 0.5)
        photograph = cv2.addWeighted(cv2.LUT(grey, (255 * levels).astype(np.uint8)), 1 - kept, photograph, kept, 0)
    gains = (np.array([168, 104, 84]) / np.maximum(photograph.mean((0, 1)), 1)) ** rng.uniform(0.3, 1)
    return degrade.tone(degrade.tint(photograph, rng.uniform(0.5, 1)), gains.clip(0.3, 3).tolist())


# For each state: its share of the examples, the most of those that are real ones, and how the others are drawn.
EXAMPLES: dict[str, tuple[float, float, Callable[[Pixels, np.random.Generator], Pixels]]] = {
    "blur": (0.21, 0.05, blur),
    "red_out": (0.08, 0.15, red_out),
    "stool": (0.23, 0.75, lambda view, rng: drawn.add_stool(view, rng.uniform(0.7, 1), rng)),
    "dye": (0.07, 0.6, drawn.add_dye),
    "other_light": (0.09, 0.5, other_light),
    "not_endoscope": (0.29, 0.72, draw_face),
    "no_signal": (0.03, 0.0, no_signal),
}
