"""python -m benchmarks.gpu MODEL...

The whole streamer on a GPU, with a 1080p60 recording, decoded by NVDEC and by the CPU. A model is a bundle, or an
architecture with random weights. Loading it is not timed.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tabulate import tabulate

from export.targets import ensure_program
from export.untrained import bundle_to_time
from streamer import Grader, Settings
from streamer.machine import NO_GPU
from streamer.machine import has_gpu
from streamer.sources.devices import nvdec_fault

from .tools import recording

SECONDS, FPS = 12, 60


def grader_of(model: str, folder: Path) -> Grader:
    ensure_program(bundle_to_time(model, folder))
    return Grader(folder)


def figures(grader: Grader, video: Path, out: Path, nvdec: bool) -> dict[str, Any]:
    def wall_s(fps: float | None) -> float:
        began = time.perf_counter()
        grader.analyse(video, out / f"fps-{fps}", Settings(fps=fps, nvdec=nvdec))
        return time.perf_counter() - began

    (live,) = grader.watch(video, out / "live", Settings(fps=None, replay=True, nvdec=nvdec)).values()
    return {
        **{f"live {rank}, ms": value for rank, value in live.performance["latency_ms"].items()},
        "dropped": live.frames["dropped"],
        "--fps all, fps": SECONDS * FPS / wall_s(None),
        "sampled, x real time": SECONDS / wall_s(Settings().fps),
    }


def main(folder: Path, models: list[str]) -> None:
    video, rows = recording(folder / "1080p60.mp4", (1920, 1080), FPS, 20.0, SECONDS), []
    if fault := nvdec_fault():
        print(f"NVDEC is left out: {fault}")
    for index, model in enumerate(models):
        grader = grader_of(model, folder / str(index))
        for decoder in ("CPU",) if fault else ("CPU", "NVDEC"):
            found = figures(grader, video, folder / f"{index}-{decoder}", decoder == "NVDEC")
            rows.append(
                {"model": model, **{key: grader.model[key] for key in ("backend", "device")}, "decoder": decoder}
                | found
            )
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    if len(sys.argv) < 2 or not has_gpu():
        sys.exit(__doc__ if len(sys.argv) < 2 else NO_GPU)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
