"""Stills' pictures, read once and kept in memory."""

from collections.abc import Iterable
from pathlib import Path

from torch.utils.data import get_worker_info

from streamer.machine import cores
from streamer.parallel import parallel_map
from streamer.picture.views import read_picture
from streamer.pixels import Pixels

MOST = 12_000  # 2.4 GB, and all of LIMUC. Draws are random, so replacing pictures would gain nothing.
_kept: dict[tuple[Path, int], Pixels] = {}


def cached_picture(path: Path, side: int) -> Pixels:
    if (picture := _kept.get((path, side))) is None:
        picture, worker = read_picture(path, side), get_worker_info()
        if len(_kept) < MOST // (worker.num_workers if worker else 1):
            _kept[path, side] = picture
    return picture


def keep_pictures(wanted: Iterable[tuple[Path, int]]) -> None:
    """Read paths at their sides now. Workers that are forked later share them, where each would read every one."""
    missing = [each for each in dict.fromkeys(wanted) if each not in _kept][: max(0, MOST - len(_kept))]
    for _ in parallel_map(lambda each: cached_picture(*each), missing, cores()):
        pass


def forget_pictures() -> None:
    _kept.clear()
