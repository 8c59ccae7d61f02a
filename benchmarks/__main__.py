"""python -m benchmarks [recording] [live] [endurance] [archive] [rooms]"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from streamer import Grader, Settings
from streamer.model.backends.base import Outputs
from streamer.model.backends.onnx import OnnxBackend
from streamer.pixels import Pixels

from .tools import measure, recording, report_in

HD, SD = ((1920, 1080), 30, 10.0), ((720, 576), 25, 2.0)
STREAMER = ("-m", "streamer")


def one_recording(folder: Path) -> None:
    video, longer = (recording(folder / f"hd-{seconds}.mp4", *HD, seconds) for seconds in (40, 400))
    print(f"1080p30 at {video.stat().st_size * 8 / 40e6:.1f} Mbit/s, 40 s")
    plain = float(subprocess.check_output([sys.executable, "-m", "benchmarks.plain_loop", video]))
    every = measure(*STREAMER, video, "--fps", "all", "--out", folder / "all")
    frames = report_in(folder / "all")["frames"]
    ours = frames["analysed"] / every.wall_s
    print(
        f"  --fps all: {ours:.1f} fps ({frames['readable']} graded), {ours / plain:.2f} x the plain loop's {plain:.1f}"
    )
    sampled = measure(*STREAMER, video, "--out", folder / "sampled")
    print(f"  default sampling: {40 / sampled.wall_s:.1f} x real time")
    print(f"  start to first graded frame: {statistics.median(_first_grade_s(video, folder) for _ in range(3)):.2f} s")
    peaks = [max(run.memory_mb) for run in (every, sampled, measure(*STREAMER, longer, "--out", folder / "long"))]
    print("  peak memory: {:.0f} MB with --fps all, {:.0f} MB sampled, {:.0f} MB for 400 s".format(*peaks))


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
    parts = {"recording": one_recording, "live": live, "endurance": endurance, "archive": archive, "rooms": rooms}
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
