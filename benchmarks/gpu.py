"""Every GPU target, in one table. The targets are for an H100.

A model is a bundle, or an architecture with random weights. Builds go to a cache of this run's own, so they are timed.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from export.frames import synthetic_frames
from export.untrained import bundle_to_time
from streamer import Grader, Settings
from streamer.machine import NO_GPU, has_gpu
from streamer.model.backends import NAMES
from streamer.model.loaded import Model
from streamer.parallel import parallel_map
from streamer.sources.devices import nvdec_fault

from .tools import measure, recording, report_in
from .waits import RECIPES, views_a_second

LARGE = ("phf3", "coatnet_2")


@dataclass(frozen=True)
class Scale:
    size: tuple[int, int] = (1920, 1080)
    recording_s: int = 60
    live_s: int = 20
    copies: int = 16  # of the recording, in the archive
    calls: int = 300
    stills: int = 1000  # for training


class Figure(NamedTuple):
    what: str
    value: float | str
    least: float | None = None
    most: float | None = None

    def row(self) -> tuple[str, str, str, str]:
        if isinstance(self.value, str):
            return self.what, self.value, "", ""
        target = f"at least {self.least:g}" if self.least else f"at most {self.most:g}" if self.most else ""
        met = (self.least or 0) <= self.value <= (self.most or np.inf)
        return self.what, f"{self.value:.2f}", target, target and ("met" if met else "MISSED")


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def of_the_network(folder: Path, backend: str, scale: Scale, large: bool) -> Iterator[Figure]:
    """From uint8 frames on the host to outputs there, called from several threads as the pipeline does."""
    model, build_s = timed(lambda: Model(folder, backend, frames=np.inf))
    run = model.backend
    yield Figure("backend", f"{run.name} on {run.device}: {model.why}")
    yield Figure("first start, with its builds, s", build_s)
    frames = synthetic_frames(model.bundle.preparation, run.batch)
    _, wall_s = timed(lambda: list(parallel_map(run, [frames] * scale.calls, model.threads)))
    yield Figure("network, frames/s", scale.calls * run.batch / wall_s, 4500 if large else None)
    seconds = [timed(lambda: run(frames[:1]))[1] for _ in range(scale.calls)]
    yield Figure("network at batch 1, p50 ms", 1000 * float(np.median(seconds)), most=2.5 if large else None)


def of_the_command(what: str, video: Path, out: Path, options: list[object]) -> Figure:
    wall_s = measure("-m", "streamer", video, "--out", out, *options).wall_s
    return Figure(f"{what} on {report_in(out)['model']['device']}, whole process, s", wall_s)


def of_a_recording(grader: Grader, video: Path, nvdec: bool) -> Iterator[Figure]:
    report, wall_s = timed(lambda: grader.analyse(video, settings=Settings(fps=None, nvdec=nvdec)))
    name, frames = f"one recording{', NVDEC' * nvdec}", report.frames
    yield Figure(f"{name}, frames/s", frames["analysed"] / wall_s, None if nvdec else 1000)
    yield Figure(f"{name}, share that passed the gate", frames["readable"] / frames["analysed"])


def of_a_feed(grader: Grader, video: Path, out: Path, nvdec: bool, most_ms: float | None) -> Iterator[Figure]:
    reports = grader.watch(video, out, Settings(fps=None, replay=True, nvdec=nvdec)).values()
    name = f"live at 60 frames/s{', NVDEC' * nvdec}"
    yield Figure(f"{name}, p99 ms", max(each.performance["latency_ms"]["p99"] for each in reports), most=most_ms)
    yield Figure(f"{name}, frames dropped", sum(each.frames["dropped"] for each in reports))


def of_an_archive(videos: Path, out: Path, options: list[object], nvdec: bool) -> Iterator[Figure]:
    wall_s = measure("-m", "streamer", videos, "--out", out, "--fps", "all", *options, *["--nvdec"] * nvdec).wall_s
    ended = [(report_in(path.parent), path.stat().st_mtime) for path in out.rglob("report.json")]
    frames = sum(report["frames"]["analysed"] for report, _ in ended)
    busy_s = max(at for _, at in ended) - min(at - report["performance"]["wall_s"] for report, at in ended)
    name = f"archive{', NVDEC' * nvdec}"
    yield Figure(f"{name}, frames/s once a worker has started", frames / busy_s, 2500 if nvdec else None)
    yield Figure(f"{name}, frames/s, whole process", frames / wall_s)


def figures(scratch: Path, models: list[str], backend: str, scale: Scale) -> Iterator[tuple[str, Figure]]:
    video = recording(scratch / "recording.mp4", scale.size, 30, 10.0, scale.recording_s)
    feed = recording(scratch / "feed.mp4", scale.size, 60, 20.0, scale.live_s)
    (videos := scratch / "archive").mkdir()
    for number in range(scale.copies):
        shutil.copyfile(video, videos / f"{number}.mp4")
    if fault := nvdec_fault():
        yield "", Figure("NVDEC", f"not run: {fault}")
    yield "default", of_the_command("plain command with nothing built", video, scratch / "plain", [])

    for recipe in RECIPES:
        yield recipe, Figure("training's data loading, views/s", views_a_second(scratch, recipe, scale.stills))

    def of_a_model(name: str, work: Path) -> Iterator[Figure]:
        folder = bundle_to_time(name, work / "bundle").folder
        options: list[object] = ["--model", folder, "--backend", backend]
        yield from of_the_network(folder, backend, scale, name in LARGE)
        yield of_the_command("command once it is built", video, work / "command", options)
        grader = Grader(folder, backend)
        for nvdec in (False,) if fault else (False, True):
            yield from of_a_recording(grader, video, nvdec)
            yield from of_a_feed(grader, feed, work / f"live-{nvdec}", nvdec, 10 if name == "phf3" else None)
        yield from of_an_archive(videos, work / "archive", options, not fault)

    for index, model in enumerate(models):
        yield from ((model, figure) for figure in of_a_model(model, scratch / str(index)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("models", nargs="*", default=["default", *LARGE], metavar="MODEL")
    parser.add_argument("--backend", default="auto", choices=NAMES)
    arguments, rows = parser.parse_args(), []
    if not has_gpu():
        sys.exit(NO_GPU)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_CACHE_HOME=f"{scratch}/cache", TORCHINDUCTOR_CACHE_DIR=f"{scratch}/inductor")
        for model, figure in figures(Path(scratch), arguments.models, arguments.backend, Scale()):
            rows.append((model, *figure.row()))
            print(*rows[-1], file=sys.stderr)  # a run that is cut off still leaves its figures
    print(tabulate(rows, ("model", "measure", "value", "target", ""), "github", disable_numparse=True))


if __name__ == "__main__":
    main()
