"""What a frame's tags say of its colours."""

from functools import cache

import numpy as np
from av import VideoFrame

# FFmpeg's numbers: for a matrix that the file doesn't state; for full-range levels; for BT.2020 and the two P3s; for
# PQ and HLG.
_UNSPECIFIED, _FULL_RANGE, _WIDE_GAMUTS, _HIGH_RANGES = 2, 2, (9, 11, 12), (16, 18)
# The weights of red and blue in luma, by its number for a matrix. The others are BT.601.
_BT601, _BT709, _BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
_LUMA = {1: _BT709, 4: (0.30, 0.11), 7: (0.212, 0.087), 9: _BT2020, 10: _BT2020}


def is_untagged_hd(frame: VideoFrame) -> bool:
    """Players take such a picture as BT.709; FFmpeg would take it as BT.601, which JPEG is at any size."""
    return frame.colorspace == _UNSPECIFIED and min(frame.width, frame.height) >= 720 and not _is_jpeg(frame)


def is_wide(frame: VideoFrame) -> bool:
    return frame.color_primaries in _WIDE_GAMUTS or frame.color_trc in _HIGH_RANGES


def to_rgb(frame: VideoFrame) -> np.ndarray:
    """3 x 4: RGB = this @ (Y, U, V, 1), all from 0 to 255."""
    luma = _BT709 if is_untagged_hd(frame) else _LUMA.get(int(frame.colorspace), _BT601)
    return _matrix(*luma, frame.color_range == _FULL_RANGE or _is_jpeg(frame))


def _is_jpeg(frame: VideoFrame) -> bool:
    return frame.format.name.startswith("yuvj")


@cache
def _matrix(red: float, blue: float, full_range: bool) -> np.ndarray:
    green = 1 - red - blue
    matrix = np.array(
        [
            [1, 0, 2 * (1 - red)],
            [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
            [1, 2 * (1 - blue), 0],
        ]
    )
    if not full_range:
        matrix *= 255 / np.array([219, 224, 224])
    return np.c_[matrix, -matrix @ (0 if full_range else 16, 128, 128)].astype(np.float32)
