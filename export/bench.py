"""Latency and throughput by model, backend and batch size, from uint8 frames on the host to probabilities there.

It needs only torch, timm, NumPy and OpenCV. A backend that can't run here is listed with the reason.
"""

import argparse
import json
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from streamer.errors import GraderError, describe
from streamer.machine import NO_GPU, has_gpu
from streamer.model.backends import open_backend
from streamer.model.backends.base import SIZES
from streamer.model.bundle import ONNX, Bundle
from streamer.pixels import Pixels
from trainer.models.sop import SOPHead, factors, literal

from .deploy import Deployed
from .frames import synthetic_frames
from .graphs import to_onnx
from .targets import ensure_program, export_onnx
from .untrained import bundle_to_time

BACKENDS = ("eager", "literal", "unfused", "compile", "onnx-fp32", "onnx-int8", "torch", "tensorrt", "tensorrt-rtx")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Timed = Callable[[Pixels], object]


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m export bench", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        default=["default", "phf3", "coatnet_2"],
        help="bundles, or architectures (random weights)",
    )
    parser.add_argument("--backends", nargs="+", default=BACKENDS, choices=BACKENDS)
    parser.add_argument("--batches", nargs="+", type=int, default=list(SIZES) if DEVICE == "cuda" else [1, 4])
    parser.add_argument("--seconds", type=float, default=3.0, help="of timing for each row")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args(words)
    rate = matrix_rate()
    machine = (
        torch.cuda.get_device_name() if DEVICE == "cuda" else f"{platform.machine()}, {torch.get_num_threads()} threads"
    )
    print(f"{machine}: {rate / 1e9:.0f} GFLOP/s in {'FP16' if DEVICE == 'cuda' else 'FP32'} matrix products\n")
    print(
        "| model | backend | batch | calls | p50 ms | p99 ms | frames/s | x eager | of matrix rate |\n"
        + "| --- " * 9
        + "|"
    )
    rows = []
    for model in arguments.models:
        for row in _rows(model, arguments, rate):
            rows.append(row)
            print("| " + " | ".join(map(str, row.values())) + " |", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps({"machine": machine, "matrix_flops": rate, "rows": rows}, indent=2))


def _rows(model: str, arguments: argparse.Namespace, rate: float) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        bundle = bundle_to_time(model, Path(scratch))
        frames, flops, eager = synthetic_frames(bundle.preparation, max(arguments.batches)), count_flops(bundle), {}
        for backend in arguments.backends:
            try:
                with redirect_stdout(sys.stderr):
                    if (run := _runner(bundle, backend)) is None:
                        continue
                for batch in [1] if backend == "literal" else arguments.batches:
                    seconds = _time(run, frames[:batch], arguments.seconds)
                    fps = batch / float(np.median(seconds))
                    if backend == "eager":
                        eager[batch] = fps
                    yield {
                        "model": model,
                        "backend": backend,
                        "batch": batch,
                        "calls": len(seconds),
                        "p50_ms": round(1000 * batch / fps, 2),
                        "p99_ms": round(1000 * float(np.percentile(seconds, 99)), 2),
                        "frames_per_s": round(fps, 2),
                        "times_eager": round(fps / eager[batch], 2) if batch in eager else "",
                        "share_of_matrix_rate": round(fps * flops / rate, 2),
                    }
            except (GraderError, ImportError, RuntimeError) as error:
                yield {"model": model, "backend": backend, "skipped": f"skipped: {describe(error)[:120]}"}


def _runner(bundle: Bundle, backend: str) -> Timed | None:
    """None for a form of SOP that this model doesn't have."""
    if backend.startswith("onnx"):
        return _onnx(bundle, backend.partition("-")[2])
    if backend == "torch":
        ensure_program(bundle)
    elif backend.startswith("tensorrt"):
        if not has_gpu():
            raise GraderError(NO_GPU)
        export_onnx(bundle, None, ("fp16",))
    else:
        return _in_torch(bundle, backend)
    return open_backend(bundle, backend)[0]


def _onnx(bundle: Bundle, precision: str) -> Timed:
    """The bundle's own graph, or one made for timing alone: random weights can't pass INT8's check."""
    from streamer.model.backends.onnx import Session

    from .quantise import quantise

    if ONNX[precision] in bundle.files:
        return Session(bundle.path(ONNX[precision]))
    graph = to_onnx(Deployed(bundle).optimised())
    if precision == "int8":
        return Session(quantise(graph, synthetic_frames(bundle.preparation), bundle.cpu_precision != "int8"))
    return Session(graph.SerializeToString())


def _in_torch(bundle: Bundle, backend: str) -> Timed | None:
    """As trained, under autocast on a GPU. `literal` and `unfused` form Ŷ, as in the paper or from its factors."""
    model = Deployed(bundle)
    head = model.network.head
    if backend in ("literal", "unfused") and not isinstance(head, SOPHead):
        return None
    if backend in ("eager", "compile"):
        for module in model.modules():
            if isinstance(module, SOPHead):
                module.fuse()  # or laying its weights out would be timed on every call
    model.to(DEVICE)

    def forward(frames: torch.Tensor) -> torch.Tensor:
        features = model.network.features(images := model.images(frames))
        if backend not in ("literal", "unfused"):
            return model.grade(images, features)[0]
        with torch.autocast(DEVICE, enabled=False):
            if backend == "literal":
                return head.classify(literal(features.float(), head.steps)).softmax(1)
            v, u = factors(features.float(), head.steps)
            return head.classify(v @ u.mT).softmax(1)

    call = torch.compile(forward, dynamic=False) if backend == "compile" else forward

    def run(frames: Pixels) -> object:
        with torch.no_grad(), torch.autocast(DEVICE, enabled=DEVICE == "cuda"):
            return call(torch.from_numpy(frames).to(DEVICE)).cpu()  # the copy back waits for the GPU

    return run


def _time(run: Timed, frames: Pixels, budget_s: float) -> list[float]:
    for _ in range(5 if DEVICE == "cuda" else 1):
        run(frames)
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds) < budget_s:
        began = time.perf_counter()
        run(frames)
        seconds.append(time.perf_counter() - began)
    return seconds


def count_flops(bundle: Bundle) -> float:
    """For one frame, with the Gram-form SOP."""
    model = Deployed(bundle)
    with FlopCounterMode(display=False) as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        model(model.example()[:1])
    return counter.get_total_flops()


def matrix_rate() -> float:
    side, dtype = (8192, torch.float16) if DEVICE == "cuda" else (1536, torch.float32)
    matrix = torch.randn(side, side, dtype=dtype, device=DEVICE)
    return 2 * side**3 / min(_time(lambda _: (matrix @ matrix)[0, 0].item(), np.empty(0), 0.5))
