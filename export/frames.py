"""The frames that graphs are calibrated and checked on."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from streamer import sample
from streamer.errors import GraderError
from streamer.model.preparation import Preparation
from streamer.pixels import Pixels
from streamer.sources.stills import is_still, prepared_still, stills_below

MOST = 600


def synthetic_frames(preparation: Preparation, count: int = 4) -> Pixels:
    return np.stack([preparation(sample.picture(i % 4, 1.7 * i, preparation.picture_size)) for i in range(count)])


def extreme_frames(preparation: Preparation) -> Pixels:
    """Black, white, saturated red, and full-contrast noise: what makes a trace 0 or a sum overflow."""
    shape = (preparation.size, preparation.size, 3)
    plain = [np.full(shape, colour, np.uint8) for colour in ((0, 0, 0), (255, 255, 255), (255, 0, 0))]
    return np.stack([*plain, np.random.default_rng(0).integers(0, 2, shape, np.uint8) * 255])


def real_frames(paths: Sequence[Path], preparation: Preparation, most: int = MOST) -> Pixels | None:
    """Readable frames of stills and videos, shuffled. None if there are none."""
    rng = np.random.default_rng(0)
    frames: list[Pixels] = []
    for index in rng.permutation(len(paths)):
        frames += _read(paths[index], preparation, max(1, most // len(paths)))
        if len(frames) >= most:
            break
    return rng.permutation(np.stack(frames))[:most] if frames else None


def _read(path: Path, preparation: Preparation, share: int) -> Iterator[Pixels]:
    if is_still(path):
        if (frame := prepared_still(path, preparation)) is not None:
            yield frame
        return
    from streamer.pipeline import prepared_frames

    yield from (frame for _, frame in islice(prepared_frames(path, preparation, fps=2), share))


def frames_in(source: Path, preparation: Preparation, most: int = MOST) -> Pixels:
    """Of a folder of stills, or of a video."""
    paths = stills_below(source) if source.is_dir() else [source]
    if (frames := real_frames(paths, preparation, most)) is None:
        raise GraderError(f"{source}: no readable endoscope frames")
    return frames
