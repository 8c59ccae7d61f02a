"""A site's graded stills and videos as what the frozen network makes of them, computed once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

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
    """A still, or a video's readable frames. Each array has a row for each frame."""

    source: Still
    times: np.ndarray
    logits: np.ndarray
    summaries: np.ndarray  # what a correction of the head reads
    pooled: np.ndarray  # what familiarity reads

    @property
    def is_video(self) -> bool:
        return is_video(self.source)


def is_video(source: Still) -> bool:
    return source.path.suffix.lower() not in SUFFIXES


def read_case(source: Still, network: Network, preparation: Preparation) -> Case | None:
    """None if the gate passes too little of it."""
    return case_of(source, _frames(source, preparation), network)


@torch.no_grad()
def case_of(source: Still, frames: Iterator[tuple[float, Pixels]], network: Network) -> Case | None:
    times, parts = [], []
    while batch := list(islice(frames, 8)):
        times += [time_s for time_s, _ in batch]
        pixels = torch.from_numpy(np.stack([prepared for _, prepared in batch]))
        features = network.features(normalise(pixels, network.mean, network.std))
        parts.append((network.head(features), network.head.summary(features), network.as_map(features).mean((2, 3))))
    if len(times) <= is_video(source):
        return None
    return Case(source, np.array(times), *(torch.cat(column).numpy() for column in zip(*parts, strict=True)))


def _frames(source: Still, preparation: Preparation) -> Iterator[tuple[float, Pixels]]:
    if not is_video(source):
        if assess(picture := read_picture(source.path, preparation.picture_size)) == READABLE:
            yield 0.0, preparation(picture)
    else:
        yield from prepared_frames(source.path, preparation, VIDEO_FPS)
