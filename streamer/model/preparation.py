"""Turn an endoscope picture into a model's input. Training and serving both call this code."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamer.pixels import WHOLE, Box, Pixels, resize_exactly

Polygon = tuple[tuple[float, float], ...]

MUCOSA = np.array([168.0, 104.0, 84.0])  # where balancing puts the mean colour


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
    balance: bool = False  # grey-world white balance and exposure, for a network that has none of its own
    clahe: bool = False
    # What bundles of format 1 hide; see `overlays`.
    hide: tuple[Polygon, ...] = ()
    hide_border: bool = False
    hide_overlays: bool = False

    def __post_init__(self) -> None:
        # JSON and TOML give lists.
        object.__setattr__(self, "crop", Box(*self.crop))
        object.__setattr__(self, "hide", tuple(tuple((x, y) for x, y in polygon) for polygon in self.hide))
        left, top, right, bottom = self.crop
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise ValueError(f"crop must be left, top, right, bottom as fractions, not {list(self.crop)}")
        if not 32 <= self.size <= 1024:
            raise ValueError(f"size must be from 32 to 1024, not {self.size}")

    @property
    def picture_size(self) -> int:
        """The side of the square to which a picture is squashed first."""
        return max(256, round(self.size * 8 / 7))

    @property
    def overlays(self) -> bool:
        return bool(self.hide or self.hide_border or self.hide_overlays)

    def __call__(self, picture: Pixels) -> Pixels:
        if not self.overlays:
            return self.finish(resize_exactly(self.crop.cut(picture), self.size, self.size))
        from .overlays import hidden_view

        return self.finish(*hidden_view(picture, self, self.crop, self.size))

    def without_overlays(self, picture: Pixels) -> Pixels:
        """The whole picture with what is hidden painted over, for training to crop."""
        if not self.overlays:
            return picture
        from .overlays import hidden_view

        return hidden_view(picture, self, WHOLE, len(picture))[0]

    def finish(self, view: Pixels, visible: Pixels | None = None) -> Pixels:
        if self.balance:
            gains = np.clip(MUCOSA / np.maximum(cv2.mean(view, visible)[:3], 1), 0.25, 4)
            view = cv2.LUT(view, (np.arange(256)[:, None, None] * gains).clip(0, 255).round().astype(np.uint8))
        return equalise(view) if self.clahe else view
