"""python -m benchmarks.freezes DATA OTHER FOLD...

Whether the gate tells a frozen picture from a scope that is held steady, after a recorder has had both.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import av
import cv2
import numpy as np
from tabulate import tabulate

from streamer.gate import READABLE
from streamer.model.preparation import Preparation
from streamer.pipeline import gated_samples
from streamer.pixels import Pixels
from streamer.sources.stills import read_picture, stills_below
from trainer.augment import degrade

from .stand_in import stills_in

SIDE, FPS, SAMPLED_FPS, CLIPS = 480, 25, 5, 20
MOVING_S, HELD_S, NOTICED_S = 1, 5, 1  # a freeze isn't expected to be noticed in its first second
STEADY = 0.005  # how far a steady scope drifts in a second, as a share of the picture's side


@dataclass(frozen=True)
class Recorder:
    """What lies between a processor and the file. The freeze comes before all of it."""

    codec: str = "libx264"
    options: dict[str, str] = field(default_factory=lambda: {"crf": "23"})
    exposure: float = 1.0
    grain: float = 0.0  # deviations: in levels
    flicker: float = 0.0  # as a share of the brightness
    hum: float = 0.0  # a rolling bar's height, in levels
    jitter: float = 0.0  # sideways, in pixels

    def captured(self, picture: Pixels, time_s: float, rng: np.random.Generator) -> Pixels:
        shifted = _moved(picture, rng.normal(0, self.jitter), 0)
        bar = self.hum * np.sin(2 * np.pi * (np.arange(SIDE, dtype=np.float32) / SIDE + time_s / 2))[:, None, None]
        lit = shifted * np.float32(self.exposure * rng.normal(1, self.flicker)) + bar
        return degrade.noise(lit, self.grain, int(rng.integers(2**31)))


RECORDERS = {
    "H.264 at CRF 23": Recorder(),
    "at CRF 35": Recorder(options={"crf": "35"}),
    "at CRF 35, with grain": Recorder(options={"crf": "35"}, grain=4),
    "at 200 kbit/s, with grain": Recorder(options={"b": "200k", "maxrate": "200k", "bufsize": "200k"}, grain=4),
    "MPEG-2 at 1 Mbit/s, with grain": Recorder("mpeg2video", {"b": "1M"}, grain=4),
    "a dim picture": Recorder(exposure=0.4, grain=2),
    "strong grain": Recorder(grain=12),
    "flicker": Recorder(grain=2, flicker=0.015),
    "a hum bar": Recorder(grain=2, hum=3),
    "jitter": Recorder(grain=2, jitter=0.5),
}


def _moved(picture: Pixels, right: float, down: float) -> Pixels:
    move = np.array([[1, 0, right], [0, 1, down]], np.float32)
    return cv2.warpAffine(picture, move, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)


def frames_of(picture: Pixels, recorder: Recorder, drift: float, rng: np.random.Generator) -> Iterator[Pixels]:
    """The view slides into place, and then drifts by that much a second. With no drift, it is frozen."""
    heading = rng.uniform(0, 2 * np.pi)
    for time_s in np.arange((MOVING_S + HELD_S) * FPS) / FPS:
        way = SIDE * (time_s - MOVING_S) * (0.1 if time_s < MOVING_S else drift)
        yield recorder.captured(_moved(picture, way * np.cos(heading), way * np.sin(heading)), time_s, rng)


def record(path: Path, frames: Iterator[Pixels], recorder: Recorder) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream(recorder.codec, FPS, {"g": str(FPS), "preset": "veryfast"} | recorder.options)
        assert isinstance(stream, av.VideoStream)
        stream.width = stream.height = SIDE
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode(None))
    return path


def frozen_share(pictures: Sequence[Pixels], recorder: Recorder, drift: float) -> float:
    """Of the held frames that the gate has no other reason to set aside."""
    rng, states = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as scratch:
        for picture in pictures:
            video = record(Path(scratch, "held.mkv"), frames_of(picture, recorder, drift, rng), recorder)
            samples = gated_samples(video, Preparation(), SAMPLED_FPS)
            states += [sample.state for sample in samples if sample.time_s >= MOVING_S + NOTICED_S]
    return states.count("frozen") / (states.count("frozen") + states.count(READABLE))


def main(data: str, other: str, *folds: str) -> None:
    paths = [still.path for still in stills_in(data, folds)], stills_below(Path(other))
    sites = [[read_picture(path, SIDE) for path in each[:: len(each) // CLIPS][:CLIPS]] for each in paths]
    rows = [
        [name, *("; ".join(f"{frozen_share(site, recorder, drift):.0%}" for site in sites) for drift in (0, STEADY))]
        for name, recorder in RECORDERS.items()
    ]
    headings = ["recorder", "a freeze is `frozen`", "a steady scope is"]
    print("Of DATA; of OTHER", tabulate(rows, headings, "github"), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
