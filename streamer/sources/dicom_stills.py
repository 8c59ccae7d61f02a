"""A single picture in a DICOM file, as a hospital's archive exports it."""

import warnings
from pathlib import Path

import numpy as np

from streamer.errors import GraderError, describe
from streamer.pixels import Pixels

from .dicom import is_dicom
from .limits import check_size

SUFFIXES = frozenset({".dcm", ".dicom", ""})  # a PACS exports its files without one


def is_dicom_still(path: Path) -> bool:
    """False for a video and a document. True for a file too damaged to tell, so that reading it names the fault."""
    if not (path.suffix.lower() in SUFFIXES and path.is_file() and is_dicom(path)):
        return False
    import pydicom

    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote patient fields
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["Rows", "NumberOfFrames"])
            if header.file_meta.TransferSyntaxUID in pydicom.uid.MPEGTransferSyntaxes:
                return False
            if "Rows" in header:
                return int(header.get("NumberOfFrames") or 1) == 1
            return "Image Storage" in header.file_meta.MediaStorageSOPClassUID.name
    except Exception:  # pydicom raises a dozen kinds on a damaged header
        return True


def is_dicom_in_name_only(path: Path) -> bool:
    """As an interrupted copy leaves one."""
    return bool(path.suffix) and path.suffix.lower() in SUFFIXES and not is_dicom(path)


def read_dicom_still(path: Path) -> Pixels:
    import pydicom

    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            check_size(str(path), header.Columns, header.Rows)
            if (header.SamplesPerPixel, header.BitsAllocated) != (3, 8):
                raise GraderError(f"{path}: DICOM that is no 8-bit colour picture")
            return np.ascontiguousarray(pydicom.pixels.pixel_array(path, index=0))
    except GraderError:
        raise
    except Exception as error:
        raise GraderError(f"{path}: unreadable DICOM picture ({' '.join(describe(error).split())[:150]})") from error
