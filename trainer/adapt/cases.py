"""A site's graded stills and videos as what the frozen network makes of them, computed once."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from tqdm import tqdm

from streamer.frame import Frame
from streamer.model.backends.base import MAX_BATCH, Outputs
from streamer.model.bundle import Bundle
from streamer.model.loaded import Model
from streamer.picture.views import StillView
from streamer.pipeline import grade_frames, grade_video
from streamer.pixels import Pixels
from streamer.settings import Settings
from streamer.sources.recording import Recording
from streamer.sources.stills import is_still, read_still
from streamer.states import REASONS
from trainer.data.stills import Still, check_readable
from trainer.models.base import Network, normalise

VIDEO_FPS = 1.0
_SETTINGS = Settings(fps=VIDEO_FPS)


@dataclass(frozen=True)
class Case:
    """A still, or a video's readable frames. Each array has a row for each frame."""

    source: Still
    times: np.ndarray
    logits: np.ndarray
    summaries: np.ndarray  # what a correction of the head reads
    means: np.ndarray  # what familiarity reads

    @property
    def patient(self) -> str:
        return self.source.patient or str(self.source.path)

    @cached_property
    def is_video(self) -> bool:
        return is_video(self.source)


class _Probe:
    """Its embedding is the head's summary, then the mean features. Its heat sums to the raw logits."""

    name, precision, device = "torch", "fp32", "CPU"  # where its frames are cut out and, if need be, gated

    def __init__(self, network: Network) -> None:
        self._place, self.batch = ("cuda", MAX_BATCH) if torch.cuda.is_available() else ("cpu", 4)
        self._network = deepcopy(network).to(self._place, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.channels = 0

    @torch.no_grad()
    def __call__(self, frames: Pixels) -> Outputs:
        network = self._network
        images = normalise(torch.from_numpy(frames).to(self._place), network.mean, network.std)
        features = network.features(images)
        logits, means, states = (
            network.head(features),
            network.as_map(features).mean((2, 3)),
            network.states(images, features),
        )
        self.channels = means.shape[1]
        parts = [
            logits.softmax(1),
            logits[..., None, None],
            0 * logits[:, 0],
            torch.cat([network.head.summary(features), means], 1),
        ]
        return Outputs.of(*(part.cpu().numpy() for part in [*parts, *([] if states is None else [states.softmax(1)])]))


def is_video(source: Still) -> bool:
    return not is_still(source.path)


def check_files(sources: list[Still]) -> None:
    """Videos are only opened, so that a wrong name shows before the others are decoded."""

    def look(source: Still) -> None:
        if is_video(source):
            with Recording([source.path], _SETTINGS):
                pass
        else:
            read_still(source.path)

    check_readable(sources, look, "files")


def read_cases(sources: Sequence[Still], bundle: Bundle, network: Network) -> tuple[list[Case], dict[str, str]]:
    """The usable cases, and why each other file is left out."""
    model = Model(bundle, probe := _Probe(network))
    found: dict[Still, Case | str] = {}

    def case_of(source: Still, frames: Iterable[Frame]) -> Case | None:
        rows = [(f.time_s, f.prediction.heat.sum((1, 2)), f.prediction.embedding) for f in frames if f.prediction]
        if len(rows) <= is_video(source):
            return None
        times, logits, features = map(np.array, zip(*rows, strict=True))
        return Case(source, times, logits, *np.hsplit(features, [-probe.channels]))

    stills = [source for source in sources if not is_video(source)]
    frames = grade_frames(model, (Frame(0, StillView.of(still.path)) for still in stills))
    for still, frame in zip(tqdm(stills, "stills", disable=None), frames, strict=True):
        found[still] = case_of(still, [frame]) or f"the gate sets it aside ({REASONS[frame.state]})"
    for video in tqdm([source for source in sources if source not in found], "videos", disable=None):
        with Recording([video.path], _SETTINGS) as recording:
            case = case_of(video, grade_video(model, recording.label, recording, _SETTINGS))
        missing = recording.missing_end and f"{recording.missing_end}, so what gave it its grade may be missing"
        found[video] = missing or case or "the gate sets it aside"
    cases = [each for source in sources if isinstance(each := found[source], Case)]
    return cases, {str(source.path): cause for source, cause in found.items() if isinstance(cause, str)}
