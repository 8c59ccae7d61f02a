"""Turn an endoscope picture into a model's input. Training and serving both call this code."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from streamer.border import border_of, surround_of
from streamer.gate import NO_CAST, Gains
from streamer.insets import insets_of
from streamer.marks import without_marks
from streamer.pixels import WHOLE, Box, Pixels, resize

Polygon = tuple[tuple[float, float], ...]

MUCOSA = np.array([168.0, 104.0, 84.0])  # where `balance` puts the mean colour


def fill_hidden(view: Pixels, visible: Pixels) -> Pixels:
    """Paint what is hidden in the mean colour of the rest, which says nothing that the rest doesn't."""
    background = cv2.rectangle(np.empty_like(view), (0, 0), view.shape[1::-1], cv2.mean(view, visible), -1)
    return cv2.copyTo(view, visible, background)


def equalise(image: Pixels, limit: float = 2.0, tiles: int = 8) -> Pixels:
    """Raise the local contrast of lightness (CLAHE), as enhancement modes do."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(limit, (tiles, tiles)).apply(lab[..., 0])
    return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)


@dataclass(frozen=True)
class Preparation:
    """Crop, hide, balance, equalise: in that order. Positions are fractions of the whole picture."""

    size: int = 224
    crop: Box = WHOLE
    hide: tuple[Polygon, ...] = ()
    balance: bool = False  # grey-world white balance and exposure
    clahe: bool = False
    # These stay out of `repr`, which is part of every bundle's id.
    gate_gains: Gains = field(default=NO_CAST, repr=False)  # the gate alone sees them
    hide_border: bool = field(default=False, repr=False)  # the black around each picture's own field of view
    hide_overlays: bool = field(default=False, repr=False)  # that, a surround of another colour, insets and marks

    def __post_init__(self) -> None:
        # JSON and TOML give lists.
        object.__setattr__(self, "crop", Box(*self.crop))
        object.__setattr__(self, "hide", tuple(tuple((x, y) for x, y in polygon) for polygon in self.hide))
        object.__setattr__(self, "gate_gains", tuple(map(float, self.gate_gains)))
        if len(self.gate_gains) != 2 or not all(0.1 <= gain <= 10 for gain in self.gate_gains):
            raise ValueError(f"gate_gains must be two numbers from 0.1 to 10, not {list(self.gate_gains)}")
        left, top, right, bottom = self.crop
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise ValueError(f"crop must be left, top, right, bottom as fractions, not {list(self.crop)}")
        if not 32 <= self.size <= 1024:
            raise ValueError(f"size must be from 32 to 1024, not {self.size}")

    @property
    def picture_size(self) -> int:
        """The side of the square to which a picture is squashed first."""
        return max(256, round(self.size * 8 / 7))

    def __call__(self, picture: Pixels, insets: Pixels | None = None) -> Pixels:
        return self.finish(*self.view(picture, self.crop, insets))

    def view(self, picture: Pixels, box: Box, insets: Pixels | None = None) -> tuple[Pixels, Pixels]:
        """The box at the input size, and a mask that is 255 where it is visible. `insets` saves a search for them."""
        visible = self._visible if box == self.crop else self._visible_in(box)

        def cut(image: Pixels) -> Pixels:
            return resize(box.cut(image), self.size, self.size)

        if self.hide_overlays or self.hide_border:
            visible = visible * (cut(self._covered(picture, insets)) < 128)
        return without_marks(cut(picture), visible) if self.hide_overlays else cut(picture), visible

    def finish(self, view: Pixels, visible: Pixels) -> Pixels:
        shown = fill_hidden(view, visible)
        if self.balance:
            gains = np.clip(MUCOSA / np.maximum(cv2.mean(view, visible)[:3], 1), 0.25, 4)
            shown = cv2.LUT(shown, (np.arange(256)[:, None, None] * gains).clip(0, 255).round().astype(np.uint8))
        return equalise(shown) if self.clahe else shown

    def _covered(self, picture: Pixels, insets: Pixels | None) -> Pixels:
        if not self.hide_overlays:
            return border_of(picture)
        border = surround_of(picture)
        return border | (insets_of(picture, border) if insets is None else insets)

    @cached_property
    def _visible(self) -> Pixels:
        return self._visible_in(self.crop)

    def _visible_in(self, box: Box) -> Pixels:
        mask = np.full((self.size, self.size), 255, np.uint8)
        for polygon in self.hide:
            corners = (np.array(polygon) - box[:2]) / np.subtract(box[2:], box[:2]) * self.size
            cv2.fillPoly(mask, [corners.round().astype(np.int32)], (0,))
        return mask
