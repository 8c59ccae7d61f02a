"""Read still pictures."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from streamer.errors import GraderError, describe
from streamer.files import files_below
from streamer.pixels import Pixels

from . import dicom_pictures
from .dicom_pictures import dicom_kind
from .limits import check_size

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})


def is_still(path: Path) -> bool:
    """True for a DICOM file too damaged to tell, so that reading it names the fault."""
    return path.suffix.lower() in SUFFIXES or dicom_kind(path) in ("still", "damaged")


def stills_below(folder: Path, misnamed: bool = False) -> list[Path]:
    """With `misnamed`, also the files that claim to be DICOM and aren't, as an interrupted copy leaves them."""

    def claims(path: Path) -> bool:
        return misnamed and path.suffix.lower() in dicom_pictures.SUFFIXES and dicom_kind(path) is None

    return [path for path in files_below(folder) if is_still(path) or claims(path)]


def read_still(path: Path) -> Pixels:
    """The whole image, upright, in RGB. A file that is cut short is an error, not a half-grey picture."""
    if dicom_kind(path) in ("still", "damaged"):
        return dicom_pictures.read_dicom_still(path)
    try:
        with Image.open(path, formats=["JPEG", "PNG", "BMP", "TIFF", "WEBP"]) as image:
            check_size(str(path), *image.size)
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except Image.UnidentifiedImageError as error:
        raise GraderError(f"{path}: not a JPEG, PNG, BMP, TIFF or WebP image, nor a DICOM still") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise GraderError(
            f"{path}: unreadable image ({getattr(error, 'strerror', None) or describe(error)})"
        ) from error
