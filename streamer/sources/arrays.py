"""Pictures that a program holds in memory."""

from collections.abc import Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageOps

from streamer.errors import GraderError
from streamer.pixels import Pixels

from .limits import check_size

if TYPE_CHECKING:
    from av import VideoFrame

    from .skipping import Wanted


def rgb_of(image: Any, name: str) -> Pixels:
    """A PIL image or an array as H x W x 3 uint8. Floats are refused, since their range can't be told."""
    pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB") if isinstance(image, Image.Image) else image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        found = f"{pixels.dtype} of shape {pixels.shape}" if pixels.ndim else type(image).__name__
        raise GraderError(f"{name} must be a PIL image or an RGB array of uint8, height x width x 3, not {found}")
    check_size(name, pixels.shape[1], pixels.shape[0])
    return np.ascontiguousarray(pixels[..., :3])


def video_frame(image: Any, name: str) -> "VideoFrame":
    """A copy: the caller may draw its next frame into the same array."""
    from av import VideoFrame

    return VideoFrame.from_ndarray(rgb_of(image, name).copy(), format="rgb24")


class ArrayDecoder:
    """Stands in for `Decoder`, for frames at a fixed rate."""

    pixel_aspect, damaged = 1.0, 0

    def __init__(self, images: Iterable[Any], rate: float, wanted: "Wanted") -> None:
        self._images, self._rate, self._wanted = images, rate, wanted
        self.length_s = len(images) / rate if isinstance(images, Sized) else None
        self.decoded, self.end_s = 0, 0.0

    def __iter__(self) -> Iterator[tuple[float, "VideoFrame"]]:
        for index, image in enumerate(self._images):
            self.decoded, self.end_s = index + 1, (index + 1) / self._rate
            if self._wanted((index - 1) / self._rate, index / self._rate):
                yield index / self._rate, video_frame(image, f"frame {index}")

    def missing_end(self) -> str | None:
        return None
