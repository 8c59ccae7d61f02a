"""The video inside a DICOM file, as a seekable file that is never loaded whole."""

import bisect
import io
import math
import struct
import warnings
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

from streamer.errors import GraderError, describe

_PIXEL_DATA, _ITEM, _END = b"\xe0\x7f\x10\x00", b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_TIMING = ("FrameTime", "CineRate", "RecommendedDisplayFrameRate")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


class DicomVideo(io.RawIOBase):
    """Nothing is taken from the header but the frame time."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        try:
            self.interval_s = _read_header(self._file, path)
            self._fragments, self.cut_short = _fragments(self._file, path)
        except BaseException:
            self.close()
            raise
        self._starts = [0, *accumulate(length for _, length in self._fragments)]
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._starts[-1])[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._starts[-1]:
            return 0
        index = bisect.bisect_right(self._starts, self._at) - 1
        self._file.seek(self._fragments[index][0] + self._at - self._starts[index])
        count = self._file.readinto(memoryview(buffer)[: self._starts[index + 1] - self._at])
        self._at += count
        return count

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def _read_header(file: BinaryIO, path: Path) -> float | None:
    """Leave the file at the pixel data, and return the seconds between frames if they are stated."""
    import pydicom

    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote patient fields
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=list(_TIMING))
            syntax = header.file_meta.TransferSyntaxUID
            is_video = syntax in pydicom.uid.MPEGTransferSyntaxes
            interval_s = interval_of(header)
    except Exception as error:  # pydicom raises a dozen kinds on a damaged header
        raise GraderError(f"{path}: a damaged DICOM header ({describe(error)[:100]})") from error
    if not is_video:
        raise GraderError(
            f"{path}: DICOM without video or several frames (it is {getattr(syntax, 'name', syntax)}); "
            "grade stills with --images FOLDER"
        )
    return interval_s


def interval_of(header: Any) -> float | None:
    """The seconds between frames, where a header states them."""
    frame_ms, *rates = (float(header.get(name) or 0) for name in _TIMING)
    interval_s = frame_ms / 1000 or 1 / next(filter(None, rates), math.inf)
    return interval_s if 0.001 <= interval_s <= 10 else None


def _fragments(file: BinaryIO, path: Path) -> tuple[list[tuple[int, int]], bool]:
    """Each fragment's offset and length, and whether the file ends early. pydicom's reader gives up on that."""
    if file.read(12)[:4] != _PIXEL_DATA:
        raise GraderError(f"{path}: DICOM without pixel data")
    size, items = path.stat().st_size, []
    while len(item := file.read(8)) == 8 and item[:4] == _ITEM:
        length = min(struct.unpack("<I", item[4:])[0], size - file.tell())
        items.append((file.tell(), length))
        file.seek(length, io.SEEK_CUR)
    if not any(length for _, length in items[1:]):  # the first item is the offset table
        raise GraderError(f"{path}: DICOM with empty pixel data")
    return items[1:], item[:4] != _END
