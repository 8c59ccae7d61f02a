"""Read still pictures."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from streamer.errors import GraderError, describe
from streamer.files import files_below
from streamer.gate import READABLE, assess
from streamer.model.preparation import Preparation
from streamer.picture.finding import find_picture
from streamer.pixels import WHOLE, Pixels, resize

from . import dicom_stills
from .limits import check_size

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})


def is_still(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or dicom_stills.is_dicom_still(path)


def stills_below(folder: Path, misnamed: bool = False) -> list[Path]:
    """With `misnamed`, also the files that claim to be DICOM and aren't."""
    paths = files_below(folder, SUFFIXES | dicom_stills.SUFFIXES)
    return [path for path in paths if is_still(path) or (misnamed and dicom_stills.is_dicom_in_name_only(path))]


def read_still(path: Path) -> Pixels:
    """The whole image, upright, in RGB. A file that is cut short is an error, not a half-grey picture."""
    if dicom_stills.is_dicom_still(path):
        return dicom_stills.read_dicom_still(path)
    try:
        with Image.open(path, formats=["JPEG", "PNG", "BMP", "TIFF", "WEBP"]) as image:
            check_size(str(path), *image.size)
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except Image.UnidentifiedImageError as error:
        raise GraderError(f"{path}: not a JPEG, PNG, BMP, TIFF or WebP image, nor a DICOM still") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise GraderError(
            f"{path}: unreadable image ({getattr(error, 'strerror', None) or describe(error)})"
        ) from error


def crop_picture(image: Pixels) -> Pixels:
    return (find_picture(image) or WHOLE).cut(image)


def read_picture(path: Path, size: int) -> Pixels:
    """The endoscope picture in a still, squashed to a square."""
    return resize(crop_picture(read_still(path)), size, size)


def prepared_still(path: Path, preparation: Preparation) -> Pixels | None:
    """As a model would get it. None if the gate's first step sets it aside."""
    picture = read_picture(path, preparation.picture_size)
    return preparation(picture) if assess(picture, preparation.gate_gains) == READABLE else None
