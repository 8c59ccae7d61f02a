"""Draw what a scope, its processor or its user puts over the mucosa, so that a model learns that it says nothing.

A quarter of HyperKvasir's polyp stills, and almost none of its colitis, come from scopes with wider black corners.
A model trained without this takes a sliver of black at the edge for health, and grades severe colitis 0.
"""

import string
from collections.abc import Callable

import cv2
import numpy as np

from streamer.pixels import Pixels, resize

Colour = tuple[float, ...]
Drawing = Callable[[Pixels, np.random.Generator], Pixels]


def add_clutter(image: Pixels, rng: np.random.Generator) -> Pixels:
    """One kind, or sometimes two."""
    image = image.copy()
    kinds: list[Drawing] = [_border, _inset, _instrument, _text, _marker]
    for kind in rng.choice(len(kinds), 1 + (rng.random() < 0.3), replace=False, p=(0.5, 0.17, 0.13, 0.12, 0.08)):
        image = kinds[kind](image, rng)
    return image


def add_corner_box(picture: Pixels, rng: np.random.Generator) -> Pixels:
    """HyperKvasir's position display at the lower left, which is painted black in some of its classes only."""
    width, height = (len(picture) * rng.uniform(0.28, 0.4, 2)).astype(int)
    boxed = picture.copy()
    boxed[-height:, :width] = 0 if rng.random() < 0.6 else (rng.uniform(0, 30), *rng.uniform((160, 130), (190, 150)))
    return boxed


def _border(image: Pixels, rng: np.random.Generator) -> Pixels:
    """What lies outside a round or an octagonal field of view."""
    side = len(image)
    y, x = (np.linspace(-0.5, 0.5, side, dtype=np.float32) + np.float32(rng.normal(0, 0.02)) for _ in range(2))
    down, across = np.abs(y[:, None]) * rng.uniform(0.92, 1.08), np.abs(x) * rng.uniform(0.92, 1.08)
    if rng.random() < 0.5:
        depth = np.hypot(down, across) - rng.uniform(0.45, 0.62)
    else:
        depth = np.maximum(np.maximum(down, across) - rng.uniform(0.42, 0.55), down + across - rng.uniform(0.66, 0.9))
    cover = (0.5 + depth * side / rng.uniform(0.5, 3)).clip(0, 1).astype(np.float32)
    return cv2.blendLinear(np.full_like(image, _panel(rng, black=0.88)), image, cover, 1 - cover)


def _inset(image: Pixels, rng: np.random.Generator) -> Pixels:
    """A box at an edge or a corner: a blanked name, a position display, or a small copy of the picture."""
    side = len(image)
    width, height = (side * rng.uniform(0.15, 0.42, 2)).astype(int)
    left, top = rng.permutation([float(rng.integers(2)), rng.uniform(-0.5, 1.5)]).clip(0, 1) * (
        side - width,
        side - height,
    )
    box = np.s_[int(top) : int(top) + height, int(left) : int(left) + width]
    if rng.random() < 0.35:
        image[box] = resize(_border(image, rng), width, height)
    else:
        image[box] = _panel(rng, black=0.55)
    return image


def _instrument(image: Pixels, rng: np.random.Generator) -> Pixels:
    """A shaft that comes in from an edge and narrows with distance, with a glint along it."""
    side, angle = len(image), rng.uniform(0, 2 * np.pi)
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    base, tip = side * (0.5 + 0.75 * along), side * (0.5 + rng.uniform(0, 0.25) * along + rng.normal(0, 0.07, 2))
    width, colour = side * rng.uniform(0.05, 0.13), np.array(_panel(rng, black=0.3))
    for share, light in ((1, 0.6), (0.7, 0.85), (0.4, 1), (0.08, 1.8)):
        ends = [base + share * width * across, tip + share * width / 2 * across]
        ends += [tip - share * width / 2 * across, base - share * width * across]
        cv2.fillConvexPoly(image, np.array(ends, np.int32), ((colour + 15) * light).tolist(), cv2.LINE_AA)
    return image


def _text(image: Pixels, rng: np.random.Generator) -> Pixels:
    side, scale = len(image), len(image) * rng.uniform(0.0012, 0.003)
    ink = (255, 255, 255) if rng.random() < 0.7 else _vivid(rng)
    left, top = (side * rng.uniform(-0.2, 0.9, 2)).astype(int).tolist()
    for line in range(rng.integers(1, 5)):
        words = "".join(rng.choice(list(string.ascii_letters + 5 * string.digits + "    ://"), rng.integers(4, 18)))
        cv2.putText(image, words, (left, top + int((line + 1) * 36 * scale)), 0, scale, ink, 1, cv2.LINE_AA)
    return image


def _marker(image: Pixels, rng: np.random.Generator) -> Pixels:
    """A polyp detector's box, or a reader's ring."""
    centre, axes = len(image) * rng.uniform(0.2, 0.8, 2), len(image) * rng.uniform(0.08, 0.3, 2)
    ink, thickness = _vivid(rng), int(rng.integers(1, 4))
    if rng.random() < 0.3:
        return cv2.ellipse(image, (centre.tolist(), (2 * axes).tolist(), 0), ink, thickness, cv2.LINE_AA)
    first, last = ((centre + sign * axes).astype(int).tolist() for sign in (-1, 1))
    return cv2.rectangle(image, first, last, ink, thickness)


def _panel(rng: np.random.Generator, black: float) -> Colour:
    """Black with this chance, and otherwise grey or a cool colour: a red one would be blood."""
    if rng.random() < black:
        return (max(rng.uniform(-20, 24), 0),) * 3
    red = rng.uniform(0, 255)
    return (red,) * 3 if rng.random() < 0.6 else (red / 4, *rng.uniform(red / 4, 220, 2))


def _vivid(rng: np.random.Generator) -> Colour:
    return ((0, 255, 0), (0, 255, 255), (0, 80, 255), (255, 255, 0), (255, 255, 255), (0, 0, 0))[rng.integers(6)]
