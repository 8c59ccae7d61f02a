"""A site's graded stills and videos as what the frozen network makes of them, computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from tqdm import tqdm

from streamer.gate import BY_COLOUR, READABLE
from streamer.model.preparation import Preparation
from streamer.picture.preprocess import Sample
from streamer.pipeline import MissingEnd, gated_samples, prepared_frames
from streamer.pixels import Pixels
from streamer.scenes import SceneGate
from streamer.settings import Settings
from streamer.sources.container import open_source
from streamer.sources.source import Source
from streamer.sources.stills import is_still, prepared_still, read_picture, read_still
from trainer.cast import MOST_STILLS
from trainer.data.layouts import Still, check_readable, evenly
from trainer.models.base import Network, normalise
from trainer.scene_check import SceneCheck, moments_of

VIDEO_FPS = 1.0
_CAST_VIDEOS, _CAST_FRAMES = 8, 300  # a processor's colour shows soon, and these are decoded a second time


@dataclass(frozen=True)
class Case:
    """A still, or a video's readable frames. Each array has a row for each frame."""

    source: Still
    times: np.ndarray
    logits: np.ndarray
    summaries: np.ndarray  # what a correction of the head reads
    moments: np.ndarray  # what the scene check reads

    @property
    def patient(self) -> str:
        return self.source.patient or str(self.source.path)

    @cached_property
    def is_video(self) -> bool:
        return is_video(self.source)


def is_video(source: Still) -> bool:
    return not is_still(source.path)


def check_files(sources: list[Still]) -> None:
    """Videos are only opened, so that a wrong name shows before the others are decoded."""

    def look(source: Still) -> None:
        if is_video(source):
            with open_source(Source.file(source.path), Settings()):
                pass
        else:
            read_still(source.path)

    check_readable(sources, look, "files")


def pictures_for_cast(sources: Sequence[Still], preparation: Preparation) -> Iterator[list[Pixels]]:
    """Some of the files' pictures, whatever the gate makes of their colour."""
    for still in evenly([source for source in sources if not is_video(source)], MOST_STILLS):
        yield [read_picture(still.path, preparation.picture_size)]
    for video in evenly(list(filter(is_video, sources)), _CAST_VIDEOS):
        samples = gated_samples(video.path, preparation, VIDEO_FPS)
        by_colour = (s.square for s in samples if s.square is not None and s.state in (READABLE, *BY_COLOUR))
        yield list(islice(by_colour, _CAST_FRAMES))


def read_cases(
    sources: Sequence[Still], network: Network, preparation: Preparation, scenes: SceneCheck | None
) -> tuple[list[Case], dict[str, str]]:
    """The usable cases, and why each other file is left out. `scenes` is eased for them."""
    cases, causes = [], {}
    for source in tqdm(sources, "reading", disable=None):
        try:
            if case := read_case(source, network, preparation):
                cases.append(case)
        except MissingEnd as error:
            causes[source] = f"{error}, so what gave it its grade may be missing"
    if scenes and cases:
        scenes.spare([torch.from_numpy(case.moments) for case in cases])
        cases = [kept for case in cases if (kept := without_scenes(case, scenes))]
    used = {case.source for case in cases}
    return cases, {str(each.path): causes.get(each, "the gate sets it aside") for each in sources if each not in used}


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
        parts.append((network.head(features), network.head.summary(features), moments_of(network.as_map(features))))
    if len(times) <= is_video(source):
        return None
    return Case(source, np.array(times), *(torch.cat(column).numpy() for column in zip(*parts, strict=True)))


def without_scenes(case: Case, check: SceneCheck) -> Case | None:
    """A video's worst seconds must not be those of the room. None if too little is left."""
    kept = states_of(case.times, check(torch.from_numpy(case.moments)).numpy()) == READABLE
    if kept.sum() <= case.is_video:
        return None
    return Case(case.source, case.times[kept], case.logits[kept], case.summaries[kept], case.moments[kept])


def states_of(times: np.ndarray, scene_scores: np.ndarray) -> np.ndarray:
    """What the gate's second step makes of a series of readable frames."""
    gate, frames = SceneGate(), zip(times, scene_scores.tolist(), strict=True)
    return np.array([gate(Sample(time_s, READABLE, scene=score)).state for time_s, score in frames], object)


def _frames(source: Still, preparation: Preparation) -> Iterator[tuple[float, Pixels]]:
    if not is_video(source):
        if (frame := prepared_still(source.path, preparation)) is not None:
            yield 0.0, frame
    else:
        yield from prepared_frames(source.path, preparation, VIDEO_FPS, whole=True)
