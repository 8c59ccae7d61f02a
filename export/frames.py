"""The frames that graphs are calibrated and checked on."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np

from streamer import sample
from streamer.errors import GraderError
from streamer.machine import cores
from streamer.model.preparation import Preparation
from streamer.parallel import parallel_map
from streamer.picture.exposure import exposure_fault
from streamer.picture.views import PictureFollower, read_picture
from streamer.pixels import Pixels
from streamer.sources.stills import is_still, stills_below

MOST = 600


def synthetic_frames(preparation: Preparation, count: int = 4) -> Pixels:
    return np.stack([preparation(sample.picture(i % 4, 1.7 * i, preparation.picture_size)) for i in range(count)])


def extreme_frames(preparation: Preparation) -> Pixels:
    """Black, white, saturated red, and full-contrast noise: what makes a trace 0 or a sum overflow."""
    shape = (preparation.size, preparation.size, 3)
    plain = [np.full(shape, colour, np.uint8) for colour in ((0, 0, 0), (255, 255, 255), (255, 0, 0))]
    return np.stack([*plain, np.random.default_rng(0).integers(0, 2, shape, np.uint8) * 255])


def real_frames(paths: Sequence[Path], preparation: Preparation, most: int = MOST) -> Pixels | None:
    """Well-lit frames of stills and videos, shuffled. None if there are none."""
    rng = np.random.default_rng(0)

    def prepared(index: int) -> list[Pixels]:
        lit = (each for each in _pictures(paths[index], preparation.picture_size) if not exposure_fault(each))
        return [preparation(each) for each in islice(lit, max(1, most // len(paths)))]

    with closing(parallel_map(prepared, rng.permutation(len(paths)).tolist(), cores())) as parts:
        frames = list(islice(chain.from_iterable(parts), most))
    return rng.permutation(np.stack(frames)) if frames else None


def _pictures(path: Path, side: int) -> Iterator[Pixels]:
    if is_still(path):
        yield read_picture(path, side)
        return
    from streamer.settings import Settings
    from streamer.sources.recording import Recording

    follow = PictureFollower(str(path), None)
    with Recording([path], Settings(fps=2)) as recording:
        yield from (view.square(side) for view in map(follow, recording) if view)


def frames_in(source: Path, preparation: Preparation, most: int = MOST) -> Pixels:
    """Of a folder of stills, or of a video."""
    paths = stills_below(source) if source.is_dir() else [source]
    if (frames := real_frames(paths, preparation, most)) is None:
        raise GraderError(f"{source}: no readable endoscope frames")
    return frames
