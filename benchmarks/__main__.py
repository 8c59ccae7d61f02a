"""python -m benchmarks [PART ...]

The parts: recording formats overhead live endurance archive study rooms annotate upload learning loading.
With UC_GRADER_AGAINST, the folder of another checkout, `formats`, `annotate` and `learning` time that one too.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np

from streamer import Grader, Settings, sample
from streamer.archive.index import Index
from streamer.archive.listing import Entry
from streamer.archive.study import write_study
from streamer.model.backends.base import Outputs
from streamer.model.backends.onnx import OnnxBackend
from streamer.model.bundle import Bundle
from streamer.pixels import Pixels

from .tools import HD, SD, STREAMER, against, measure, recording, report_in, stills_by_grade
from .waits import annotate, learning, loading, upload


def one_recording(folder: Path) -> None:
    """Whole processes, in turn, against the faster of the peer's two forms."""
    video = recording(folder / "hd.mp4", *HD, 60)
    print(f"1080p30 at {video.stat().st_size * 8 / 60e6:.1f} Mbit/s, 60 s")
    measure("-m", "benchmarks.peer", folder)
    for fps, stride in (("5", 6), ("all", 1)):
        ours = measure(*STREAMER, video, "--fps", fps, "--out", folder / fps)
        peers = [
            measure("-m", "benchmarks.peer", folder / form, video, stride).wall_s for form in ("peer.pt", "peer.onnx")
        ]
        print(
            f"  --fps {fps}: {ours.wall_s:.1f} s, {min(peers) / ours.wall_s:.2f} x peer (torch {peers[0]:.1f} s, ONNX "
            f"{peers[1]:.1f} s); {report_in(folder / fps)['frames']}; peak memory {max(ours.memory_mb):.0f} MB"
        )
    print(f"  start to first graded frame: {statistics.median(_first_grade_s(video, folder) for _ in range(3)):.2f} s")


def formats(folder: Path) -> None:
    jobs: dict[str, list[object]] = {
        "MJPEG, 1080p30, 60 s": [recording(folder / "jpeg.mov", HD[0], 30, 60, 60, "mjpeg")],
        "ProRes, 1080p30, 60 s": [recording(folder / "prores.mov", HD[0], 30, 150, 60, "prores_aw")],
        "DV, 576i25, 300 s": [recording(folder / "dv.mov", SD[0], 25, 25, 300, "dvvideo")],
        "1,000 stills of 720 x 576": ["--images", stills_by_grade(folder, 1000)],
    }
    for name, words in jobs.items():
        print(f"{name}: {against(folder, *STREAMER, *words)}")


def overhead(folder: Path) -> None:
    """The pipeline with a model that takes no time, against decoding every frame and nothing else."""
    video, grader, real = recording(folder / "hd.mp4", *HD, 60), Grader(backend="onnx"), OnnxBackend.__call__
    known = real(OnnxBackend(bundle := Bundle.load()), bundle.preparation(sample.picture(0, 0, 256))[None])
    began = time.perf_counter()
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        deque(container.decode(video=0), 0)
    decoding_s = time.perf_counter() - began
    with patch.object(OnnxBackend, "__call__", lambda _, frames: Outputs.joined([known] * len(frames))):
        for fps in (5, None):
            began = time.perf_counter()
            grader.analyse(video, settings=Settings(fps=fps))
            print(
                f"No model, at {fps or 'all'} fps: {decoding_s / (time.perf_counter() - began):.2f} x decoding "
                f"({decoding_s:.1f} s)"
            )


def study(folder: Path) -> None:
    """The tables and the page of 2,000 graded recordings with three readers."""
    out, rng = folder / "study", np.random.default_rng(0)
    Grader().analyse(recording(folder / "short.mp4", *SD, 8), folder / "one", Settings(pictures=False))
    studies = ({"patient": str(k // 2), "visit": f"Week {k % 2 * 12}", "arm": "AB"[k // 2 % 2]} for k in range(2000))
    entries = [Entry(f"{k}.mp4", [], f"{k}.mp4.result", each, each, "graded") for k, each in enumerate(studies)]
    for entry in entries:
        shutil.copytree(folder / "one", out / entry.folder, copy_function=os.link)
    Index(entries, {reader: {entry.name: int(rng.integers(4)) for entry in entries} for reader in "abc"}).save(out)
    began = time.perf_counter()
    write_study(out)
    print(f"A study of 2,000 recordings: {time.perf_counter() - began:.1f} s")


def _first_grade_s(video: Path, folder: Path) -> float:
    began, words = (
        time.perf_counter(),
        [sys.executable, *STREAMER, str(video), "--jsonl", "--overwrite", "--out", str(folder / "first")],
    )
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        next(line for line in process.stdout or () if json.loads(line)["grade"] is not None)
        process.kill()
        return time.perf_counter() - began


def _latency(label: str, folder: Path) -> None:
    report = report_in(folder)
    frames, latency = report["frames"], report["performance"]["latency_ms"]
    print(f"  {label}: latency {latency} ms; {frames['analysed']} analysed, {frames['dropped']} dropped")


def live(folder: Path) -> None:
    video = recording(folder / "live.mp4", *HD, 40)
    print("1080p30 replayed as live, 40 s")
    for fps in ("5", "all"):
        measure(*STREAMER, video, "--replay", "--fps", fps, "--out", folder / f"live-{fps}")
        _latency(f"--fps {fps}", folder / f"live-{fps}")
    grader, real = Grader(backend="onnx"), OnnxBackend.__call__

    def slow(backend: OnnxBackend, frames: Pixels) -> Outputs:
        time.sleep(10 / 30 * len(frames))
        return real(backend, frames)

    with patch.object(OnnxBackend, "__call__", slow):
        grader.watch(video, folder / "slow", Settings(replay=True, fps=None, duration_s=15))
    _latency("a model ten times too slow (333 ms a frame)", folder / "slow")
    with patch.object(os, "fsync", lambda _: time.sleep(0.1)):
        grader.watch(video, folder / "disk", Settings(replay=True, fps=None, duration_s=15))
    _latency("a disk that takes 100 ms to flush a file", folder / "disk")


def endurance(folder: Path) -> None:
    """Through the live path, as fast as a pipe takes it. A low rate and a small picture keep that to minutes."""
    video = recording(folder / "two-hours.ts", (480, 320), 5, 0.3, 7200)
    with video.open("rb") as piped:
        memory = measure(*STREAMER, "-", "--out", folder / "endurance", stdin=piped).memory_mb
    report, early = report_in(folder / "endurance"), memory[len(memory) // 10]
    late = max(memory[len(memory) // 10 : -10])
    print(f"{report['duration_s'] / 3600:.1f} h, {report['frames']['readable']} frames graded")
    print(
        f"  memory: {early:.0f} MB a tenth in, then at most {late:.0f} MB ({late / early - 1:+.1%}); "
        f"{max(memory):.0f} MB with the report"
    )


def archive(folder: Path) -> None:
    short, runs = recording(folder / "short.mp4", *SD, 8), {}
    for count in (20, 200):
        (root := folder / f"archive-{count}").mkdir()
        for index in range(count):
            os.link(short, root / f"{index}.mp4")
        runs[count] = measure(*STREAMER, root, "--out", folder / f"archive-{count}-out")
    whole = measure(*STREAMER, recording(folder / "whole.mp4", *SD, 1600), "--out", folder / "whole")
    print(
        f"200 recordings of 8 s, 576p25: {runs[200].wall_s:.1f} s, "
        f"{runs[200].wall_s / whole.wall_s:.2f} x one of 1600 s ({whole.wall_s:.1f} s)"
    )
    print(f"  peak memory in all: {max(runs[20].memory_mb):.0f} MB for 20, {max(runs[200].memory_mb):.0f} MB for 200")


def rooms(folder: Path) -> None:
    measure(*STREAMER, *[recording(folder / "room.mp4", *SD, 40)] * 4, "--replay", "--out", folder / "rooms")
    print("Four 576p25 feeds at default sampling, 40 s")
    for room in sorted((folder / "rooms").iterdir()):
        _latency(room.name, room)


if __name__ == "__main__":
    parts = {"recording": one_recording} | {
        part.__name__: part
        for part in (formats, overhead, live, endurance, archive, study, rooms, annotate, upload, learning, loading)
    }
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
