"""A synthetic procedure: a drawing of a colon, for trying the product and for tests. It shows no patient."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from .pixels import Pixels

NAME = "synthetic-sample.mp4"
NOTE = "This procedure is synthetic: a drawing, not a patient. Its grade only shows how the product works."
# (seconds, how inflamed the drawing is from 0 to 3, or what else is shown)
SCRIPT: tuple[tuple[float, int | str], ...] = ((1, "black"), (4, 0), (3, 1), (1, "red"), (5, 3), (3, 2), (3, 0))
_WALL = 768


def _clouds(rng: np.random.Generator, sigma: float) -> np.ndarray:
    """Smooth noise of unit variance that tiles."""
    frequency = np.fft.fftfreq(_WALL)[:, None] ** 2 + np.fft.rfftfreq(_WALL) ** 2
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((_WALL, _WALL))) * np.exp(-20 * sigma**2 * frequency))
    return (field / field.std()).astype(np.float32)[..., None]


@lru_cache(maxsize=4)
def _wall(severity: int) -> Pixels:
    """The unrolled mucosa: vessels fade, then redness, grain, blood and ulcers come."""
    rng = np.random.default_rng(severity)
    wall = np.array([(226, 152, 124), (222, 132, 106), (205, 104, 86), (190, 84, 72)][severity], np.float32)
    wall = wall + _clouds(rng, 25) * (3, 4 + 2 * severity, 4 + 2 * severity) + _clouds(rng, 2) * (1 + 1.2 * severity)

    def paint(colour: tuple[int, int, int], cover: np.ndarray) -> np.ndarray:
        return wall + (np.array(colour, np.float32) - wall) * cover.clip(0, 1)

    for sigma, width in ((22, 0.06), (9, 0.11)):
        vessels = np.exp(-(((_clouds(rng, sigma) + 0.1 * _clouds(rng, 4)) / width) ** 2)) * (
            _clouds(rng, 20) + 0.6
        ).clip(0, 1)
        wall = paint((170, 72, 66), vessels * (0.55, 0.15, 0, 0)[severity])
    if severity >= 2:
        blood, ulcers = (_clouds(rng, sigma) + 0.25 * _clouds(rng, 3) for sigma in ((7, 4), (10, 24))[severity - 2])
        wall = paint((150, 40, 34), 0.5 * (blood - 0.5))
        wall = paint((150, 48, 40), 0.6 * np.exp(-8 * (ulcers - 0.2) ** 2) * (severity == 3))
        wall = paint((235, 205, 175), 0.85 * (0.6 * (ulcers - (2.0, 0.0)[severity - 2])).clip(0, 1))
    if severity == 3:  # swollen, with creases
        creases = np.exp(-3 * np.abs(_clouds(rng, 22) + 0.2 * _clouds(rng, 4)))
        wall = wall * (1.1 - 0.55 * creases) * (1 + 0.08 * _clouds(rng, 5))
    glints = 4 * (_clouds(rng, 1.6) + 0.5 * _clouds(rng, 30) - 3.1)
    return cv2.GaussianBlur(paint((255, 255, 255), glints).clip(0, 255).astype(np.uint8), (0, 0), 0.8)


def picture(severity: int, time_s: float, side: int = 480) -> Pixels:
    """A square view down the colon, as it is after `time_s` of withdrawal."""
    y, x = (np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]).astype(np.float32)  # type: ignore[misc]
    x, y = x - np.float32(0.3 + 0.2 * np.sin(0.7 * time_s)), y + np.float32(0.2 + 0.2 * np.cos(0.5 * time_s))
    radius, angle = cv2.cartToPolar(x, y)
    radius = radius * (1 + 0.06 * np.sin(3 * angle + 1) + 0.04 * np.sin(2 * angle)) + 0.02
    depth = -np.log(radius) - np.float32(0.12 * time_s)
    across, along = angle * np.float32(_WALL / np.pi), depth * np.float32(_WALL / np.pi) % _WALL
    wall = cv2.remap(_wall(severity), across, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    folds = 1 - (0.28 - 0.06 * severity) * ((2.2 * depth + 0.1 * np.sin(angle)) % 1) ** 3
    light = (0.08 + 1.3 * radius**1.1).clip(0, 1.4) / (1 + 0.55 * radius**1.5) * folds * 1.15
    return cv2.multiply(wall, cv2.merge([light, light**1.15, light**1.2]), dtype=cv2.CV_8U)


def frames(script: tuple[tuple[float, int | str], ...] = SCRIPT, fps: float = 25) -> Iterator[Pixels]:
    """720 x 480 frames: an octagonal picture beside a text panel."""
    side, cut = 448, 80
    octagon = np.zeros((side, side), np.uint8)
    near, far = cut, side - cut
    corners = [(near, 0), (far, 0), (side, near), (side, far), (far, side), (near, side), (0, far), (0, near)]
    cv2.fillPoly(octagon, [np.array(corners)], (255,))
    shown = [what for seconds, what in script for _ in range(round(seconds * fps))]
    for index, what in enumerate(shown):
        frame = np.zeros((480, 720, 3), np.uint8)
        if what != "black":
            view = (
                picture(what, index / fps, side)
                if isinstance(what, int)
                else np.full((side, side, 3), (200, 48, 32), np.uint8)
            )
            frame[16:-16, 256:-16] = cv2.bitwise_and(view, view, mask=octagon)
        for row, text in enumerate(("SYNTHETIC", "not a patient", f"{index / fps:05.1f} s")):
            cv2.putText(
                frame, text, (20, 50 + 36 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (220, 220, 220), 1, cv2.LINE_AA
            )
        yield frame


def render(folder: Path) -> Path:
    from .sources.encoder import browser_video

    with browser_video(folder / NAME, 720, 480) as write:
        for index, frame in enumerate(frames()):
            write(frame, index / 25)
    return folder / NAME
