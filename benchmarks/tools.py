"""The benchmarks' recordings, and a measured process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import psutil

from streamer import sample
from streamer.pixels import Pixels
from streamer.record.pictures import to_jpeg

HD, SD = ((1920, 1080), 30, 10.0), ((720, 576), 25, 2.0)  # size, frames and megabits a second
STREAMER = ("-m", "streamer")
LOOP_S = 4
_FORMATS = {"mjpeg": "yuvj422p", "prores_aw": "yuv422p10le"}


def footage(count: int, size: tuple[int, int]) -> Iterator[Pixels]:
    """Real frames, scaled up, where UC_GRADER_DATA has clips; else drawn ones. Sensor noise uses up the bits."""
    clips = sorted(Path(os.environ["UC_GRADER_DATA"]).glob("clips/*")) if "UC_GRADER_DATA" in os.environ else []
    frames = [frame.to_ndarray(format="rgb24") for clip in clips for frame in av.open(clip).decode(video=0)]
    noise = np.random.default_rng(0).integers(0, 6, (size[1] + 64, size[0], 3), np.uint8)
    for index, frame in zip(range(count), cycle(frames or sample.frames(((2, 0), (2, 3)), 30))):
        yield cv2.add(cv2.resize(frame, size), noise[37 * index % 64 :][: size[1]])


def recording(
    path: Path, size: tuple[int, int], fps: int, megabits: float, seconds: int, codec: str = "libx264"
) -> Path:
    """At a constant rate; as H.264, in its High profile with B-frames. A few seconds of footage are repeated."""
    loop = path.with_name(f"loop-{size[1]}p{fps}-{megabits}-{codec}.mov")
    if not loop.exists():
        rate = str(int(megabits * 1e6))
        options = (
            {"preset": "faster", "maxrate": rate, "bufsize": rate, "g": str(2 * fps)} if codec == "libx264" else {}
        )
        with av.open(loop, "w") as container:
            stream: Any = container.add_stream(codec, fps, {"b": rate, **options})
            context = stream.codec_context
            context.width, context.height, context.pix_fmt = *size, _FORMATS.get(codec, "yuv420p")
            for frame in footage(LOOP_S * fps, size):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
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


def stills_by_grade(scratch: Path, count: int) -> Path:
    """Of 720 x 576, made once for each count. The grades are arbitrary."""
    if not (folder := scratch / f"graded-{count}").exists():
        for index, frame in enumerate(footage(count, SD[0])):
            (grade := folder / str(4 * index // count)).mkdir(parents=True, exist_ok=True)
            (grade / f"{index}.jpg").write_bytes(to_jpeg(frame, 90))
    return folder


@dataclass
class Measured:
    wall_s: float
    memory_mb: list[float]  # resident, over the process and its children, five times a second


def measure(*arguments: object, stdin: Any = None, cwd: Path | None = None) -> Measured:
    """Run Python with these arguments."""
    began, memory = time.perf_counter(), []
    with psutil.Popen(
        [sys.executable, *map(str, arguments)],
        stdin=stdin,
        cwd=cwd,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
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


def against(scratch: Path, *arguments: object) -> str:
    """A command's time, and with UC_GRADER_AGAINST its speed against that checkout's. It is given a new `--out`."""

    def wall_s(checkout: Path | None = None) -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            return measure(*arguments, "--out", out, cwd=checkout).wall_s

    ours, other = wall_s(), os.environ.get("UC_GRADER_AGAINST")
    return f"{ours:.1f} s" + (f", {wall_s(Path(other)) / ours:.2f} x the other checkout" if other else "")


def report_in(folder: Path) -> Any:
    return json.loads((folder / "report.json").read_text())
