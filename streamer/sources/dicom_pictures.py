"""DICOM files that hold pictures one by one, as a hospital's archive exports them: a still, or many frames."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from streamer.errors import GraderError, describe
from streamer.pixels import Pixels

from .arrays import video_frame
from .dicom import interval_of, is_dicom
from .limits import MAX_DURATION_S, check_size

if TYPE_CHECKING:
    from av import VideoFrame

    from .skipping import Wanted

SUFFIXES = frozenset({".dcm", ".dicom"})
_PLUG_INS = "pip install pylibjpeg pylibjpeg-libjpeg pylibjpeg-openjpeg"


def dicom_kind(path: Path) -> Literal["still", "frames", "video", "document", "damaged"] | None:
    """None for a file that is no DICOM. A PACS names its files by their UID, so the content decides."""
    if not (path.is_file() and is_dicom(path)):
        return None
    import pydicom

    try:
        with _reading(path):
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["Rows", "NumberOfFrames"])
            if header.file_meta.TransferSyntaxUID in pydicom.uid.MPEGTransferSyntaxes:
                return "video"
            if "Rows" in header:
                return "frames" if int(header.get("NumberOfFrames") or 1) > 1 else "still"
            return "damaged" if "Image Storage" in header.file_meta.MediaStorageSOPClassUID.name else "document"
    except GraderError:
        return "damaged"


def read_dicom_still(path: Path) -> Pixels:
    import pydicom

    with _reading(path):
        header = _colour_header(path)
        return _rgb(pydicom.dcmread(path).pixel_array, header)  # by way of the data set, which may be deflated


class DicomFrames:
    """Stands in for `Decoder`. Only the frames that are wanted are decoded."""

    def __init__(self, path: Path, rate: float | None, wanted: "Wanted") -> None:
        self._path, self._wanted = path, wanted
        with _reading(path):
            self._header = header = _colour_header(path)
            count, interval_s = int(header.NumberOfFrames), 1 / rate if rate else interval_of(header)
            steps_s = np.array([] if rate else header.get("FrameTimeVector") or [], float).ravel()[1:] / 1000
            down, across = header.get("PixelAspectRatio") or (1, 1)
            self.pixel_aspect = float(across / down)
        if not (stated := len(steps_s) == count - 1 and (steps_s >= 0.002).all()) and not interval_s:
            raise GraderError(f"{path}: its {count} frames have no frame time in the header; give --input-rate")
        self.length_s = float(steps_s.sum() + steps_s[-1]) if stated else count * (interval_s or 0)
        if self.length_s > MAX_DURATION_S:
            raise GraderError(f"{path}: longer than the limit of {MAX_DURATION_S // 3600} hours")
        self._times = np.append(0, steps_s.cumsum()) if stated else np.arange(count) * (interval_s or 0)
        self.decoded, self.damaged, self.end_s, self._cut_short = 0, 0, 0.0, False

    def __iter__(self) -> Iterator[tuple[float, "VideoFrame"]]:
        from pydicom.pixels import iter_pixels

        times, ends = self._times.tolist(), [*self._times[1:].tolist(), self.length_s]
        taken = [index for index, time_s in enumerate(times) if self._wanted(times[index - 1] if index else -1, time_s)]
        indices = list(dict.fromkeys([*taken, len(times) - 1]))  # the last frame tells whether the file is whole
        pictures, failures = None, 0
        for place, index in enumerate(indices):
            try:
                with _reading(self._path):
                    pictures = pictures or iter_pixels(self._path, indices=indices[place:])
                    frame = video_frame(_rgb(next(pictures), self._header), str(self._path))
            except GraderError:  # which ends pydicom's generator
                pictures, failures = None, failures + 1
                if failures > 50:
                    break
                continue
            self.decoded, self.damaged, self.end_s, failures = index + 1, self.damaged + failures, ends[index], 0
            yield times[index], frame
        self._cut_short = bool(failures)

    def missing_end(self) -> str | None:
        return f"the file is cut short at {self.end_s:.1f} s" if self._cut_short else None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote patient fields
            yield
    except GraderError:
        raise
    except Exception as error:  # pydicom raises a dozen kinds on a damaged file
        raise GraderError(f"{path}: unreadable DICOM picture ({describe(error)[:150]})") from error


def _colour_header(path: Path) -> Any:
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True)
    check_size(str(path), header.Columns, header.Rows)
    if header.SamplesPerPixel != 3 and header.PhotometricInterpretation != "PALETTE COLOR":
        raise GraderError(f"{path}: DICOM that is no colour picture")
    if not pydicom.pixels.get_decoder(syntax := header.file_meta.TransferSyntaxUID).is_available:
        raise GraderError(f"{path}: DICOM in {syntax.name} needs a plug-in of pydicom's: {_PLUG_INS}")
    return header


def _rgb(pixels: np.ndarray, header: Any) -> Pixels:
    from pydicom.pixels import apply_color_lut

    bits = header.BitsStored
    if pixels.ndim == 2:
        pixels = apply_color_lut(pixels, header)[..., :3]
        bits = 8 * pixels.itemsize
    return np.ascontiguousarray(pixels >> max(bits - 8, 0), np.uint8)
