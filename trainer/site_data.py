"""A site's graded stills and videos as the frozen trunk's features, computed once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from streamer.gate import READABLE, assess
from streamer.picture import Pixels
from streamer.pipeline import prepared_frames
from streamer.prepare import Preparation
from streamer.stills import SUFFIXES, read_picture

from .data import Still
from .models.base import Network, normalise

VIDEO_FPS = 1.0


@dataclass(frozen=True)
class Case:
    """A still, or a video's readable frames."""

    source: Still
    times: np.ndarray
    features: Tensor  # half precision: 194 kB a frame for the default model

    @property
    def is_video(self) -> bool:
        return is_video(self.source)


def is_video(source: Still) -> bool:
    return source.path.suffix.lower() not in SUFFIXES


@torch.no_grad()
def read_case(source: Still, network: Network, preparation: Preparation) -> Case | None:
    """None if the gate passes too little of it."""
    frames, times, features = _frames(source, preparation), [], []
    while batch := list(islice(frames, 8)):
        times += [time_s for time_s, _ in batch]
        pixels = torch.from_numpy(np.stack([prepared for _, prepared in batch]))
        features.append(network.features(normalise(pixels, network.mean, network.std)).half())
    return Case(source, np.array(times), torch.cat(features)) if len(times) > is_video(source) else None


def _frames(source: Still, preparation: Preparation) -> Iterator[tuple[float, Pixels]]:
    if not is_video(source):
        if assess(picture := read_picture(source.path, preparation.picture_size)) == READABLE:
            yield 0.0, preparation(picture)
    else:
        yield from prepared_frames(source.path, preparation, VIDEO_FPS)
