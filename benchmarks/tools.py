"""The benchmarks' recordings, and a measured process."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import psutil

from streamer import sample

LOOP_S = 4


def recording(path: Path, size: tuple[int, int], fps: int, megabits: float, seconds: int) -> Path:
    """H.264 High with B-frames at a constant rate, every frame readable. Sensor noise uses up the bits."""
    loop = path.with_name(f"loop-{size[1]}p{fps}.mp4")
    if not loop.exists():
        rng, rate = np.random.default_rng(0), str(int(megabits * 1e6))
        with av.open(loop, "w") as container:
            stream = container.add_stream(
                "libx264", fps, {"preset": "faster", "b": rate, "maxrate": rate, "bufsize": rate, "g": str(2 * fps)}
            )
            stream.width, stream.height = size
            for frame in sample.frames(((LOOP_S / 2, 0), (LOOP_S / 2, 3)), fps):
                noisy = cv2.add(cv2.resize(frame, size), rng.integers(0, 6, (size[1], size[0], 3), np.uint8))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(noisy, np.uint8), format="rgb24")))
            container.mux(stream.encode(None))
    with av.open(path, "w") as container:
        for repeat in range(seconds // LOOP_S):
            with av.open(loop) as source:
                if not repeat:
                    copy = container.add_stream_from_template(source.streams.video[0])
                for packet in source.demux():
                    if packet.pts is not None and packet.dts is not None and packet.time_base:
                        shift = int(repeat * LOOP_S / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, copy
                        container.mux(packet)
    return path


@dataclass
class Measured:
    wall_s: float
    memory_mb: list[float]  # resident, over the process and its children, five times a second


def measure(*arguments: object, stdin: Any = None) -> Measured:
    """Run Python with these arguments."""
    began, memory = time.perf_counter(), []
    with psutil.Popen(
        [sys.executable, *map(str, arguments)], stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while True:
            try:
                memory.append(
                    sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6
                )
                status = process.wait(0.2)
                break
            except (psutil.TimeoutExpired, psutil.NoSuchProcess):
                continue
    if status:
        raise RuntimeError(f"exit status {status} from {arguments}")
    return Measured(time.perf_counter() - began, memory)


def report_in(folder: Path) -> Any:
    return json.loads((folder / "report.json").read_text())
