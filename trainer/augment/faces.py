"""Draw a face close up. Skin has blood too, so a gate that has seen no face takes one for mucosa."""

import cv2
import numpy as np

from streamer.pixels import Pixels

from .drawn import clouds

_SIDE = 256


def draw_face(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Of the view's size. Half of them have its mucosa for skin, so that only their shapes tell them from it."""
    skin = rng.uniform(80, 245) * np.array([1, green := rng.uniform(0.55, 0.85), green * rng.uniform(0.72, 0.95)])
    texture = 1 + (0.05 * clouds(_SIDE, 7, rng) + rng.uniform(0, 0.04) * clouds(_SIDE, 70, rng))[..., None] * (
        0.6,
        1,
        1,
    )
    if rng.random() < 0.5:
        wall = cv2.resize(view, (_SIDE, _SIDE)).astype(np.float32) + 20
        texture *= (wall / cv2.blur(wall, (21, 21))).clip(0.7, 1.3) ** rng.uniform(0.3, 0.8)
    image, dark = (
        np.full((_SIDE, _SIDE, 3), rng.uniform(0, 220) * rng.uniform(0.6, 1, 3), np.float32),
        skin * rng.uniform(0.05, 0.4),
    )

    def oval(
        x: float, y: float, width: float, height: float, colour: np.ndarray, soft: float = 0, line: int = -1
    ) -> None:
        """In shares of the side, from its middle."""
        mask: np.ndarray = np.zeros((_SIDE, _SIDE), np.uint8)
        place = (((0.5 + x) * _SIDE, (0.5 + y) * _SIDE), (2 * width * _SIDE, 2 * height * _SIDE), rng.normal(0, 4))
        mask = cv2.blur(cv2.ellipse(mask, place, (255,), line, cv2.LINE_AA), (2 + int(soft * _SIDE),) * 2)
        cover = mask.astype(np.float32) / 255
        image[:] = cv2.blendLinear(np.broadcast_to(colour, image.shape).astype(np.float32), image, cover, 1 - cover)

    wide, apart, eye, mouth = rng.uniform((0.27, 0.11, 0.04, 0.2), (0.36, 0.15, 0.06, 0.27))
    oval(
        0,
        -0.12,
        wide + 0.05,
        0.4,
        rng.uniform(0, 170) * np.array([1, 0.8, 0.6]) * (1 + 0.25 * clouds(_SIDE, 60, rng))[..., None],
        0.02,
    )
    oval(0, 0.5, 0.19, 0.3, skin * texture * 0.7, 0.02)
    oval(0, 0.03, wide, 0.39, skin * texture * (1 + np.linspace(-1, 1, _SIDE)[:, None] * rng.normal(0, 0.2)))
    glasses = rng.random() < 0.35
    for side in (-1, 1):
        oval(side * apart, -0.06, eye * 1.5, eye, skin * texture * rng.uniform(0.6, 0.9), 0.05)
        oval(side * apart, -0.06, eye * 1.1, eye * 0.5, dark)
        oval(side * apart, -0.056, eye, eye * 0.38, np.full(3, skin[0] * rng.uniform(0.6, 1)))
        oval(side * apart, -0.06, eye * 0.45, eye * 0.45, dark)
        oval(side * apart, -0.135, eye * 1.4, rng.uniform(0.006, 0.016), dark + 0.3 * skin, 0.012)
        oval(side * 0.05, 0.06, 0.012, 0.08, skin * 0.75, 0.04)
        oval(side * 0.03, 0.12, 0.018, 0.009, skin * 0.35, 0.008)
        if glasses:
            oval(side * apart, -0.05, apart * 0.85, 0.075, dark, line=2)
    oval(0, mouth, 0.1, rng.uniform(0.02, 0.05), skin * texture * (0.9, 0.65, 0.7), 0.01)
    oval(0, mouth, 0.09, rng.uniform(0.003, 0.02), dark if rng.random() < 0.6 else np.full(3, skin[0]))
    zoom = len(view) / _SIDE * rng.uniform(1, 2.4)
    move: np.ndarray = cv2.getRotationMatrix2D(
        (_SIDE / 2, _SIDE / 2), rng.normal(0, 20) if rng.random() < 0.6 else rng.uniform(0, 360), zoom
    )
    move[:, 2] += (len(view) - _SIDE) / 2 + rng.normal(0, 0.08 * len(view), 2)
    return cv2.warpAffine(image.clip(0, 255).astype(np.uint8), move, view.shape[:2], borderMode=cv2.BORDER_REPLICATE)
