"""Choose what runs the model."""

import importlib.util
from contextlib import suppress

from streamer.errors import GraderError, describe, needs
from streamer.machine import NO_GPU, has_gpu
from streamer.model.bundle import Bundle

from .base import Backend
from .builds import Patience, inductor_cache

GPU_BACKENDS = ("tensorrt", "tensorrt-rtx", "torch")  # fastest first
NAMES = ("auto", *GPU_BACKENDS, "onnx", "onnx-int8", "onnx-fp32")


def open_backend(
    bundle: Bundle, name: str = "auto", threads: int | None = None, patience: Patience | None = None
) -> tuple[Backend, str]:
    """The backend, warmed up, and why it was chosen. One that is asked for by name works or is an error."""
    if name not in NAMES:
        raise GraderError(f"unknown backend {name!r}; choose from {', '.join(NAMES)}")
    patience = patience or Patience()
    if name.startswith("onnx"):
        return _open_onnx(bundle, name, threads), "asked for by name"
    if name != "auto":
        backend, notes = _open(bundle, name, patience, gpu_only=False)
        return backend, "; ".join(["asked for by name", *notes])
    passed_over: list[str] = []
    for candidate in GPU_BACKENDS if has_gpu() else ():
        try:
            backend, notes = _open(bundle, candidate, patience, gpu_only=True)
            return backend, "; ".join(["the fastest that works", *notes, *passed_over])
        except GraderError as error:
            passed_over.append(f"{candidate}: {describe(error)}")
    return _open_onnx(bundle, "onnx", threads), "; ".join(passed_over) or NO_GPU


def _open_onnx(bundle: Bundle, name: str, threads: int | None) -> Backend:
    from .onnx import OnnxBackend

    return OnnxBackend(bundle, name.partition("-")[2] or None, threads)


def _open(bundle: Bundle, name: str, patience: Patience, gpu_only: bool) -> tuple[Backend, list[str]]:
    """Raises nothing but `GraderError`. What is missing or put off shows before torch's slow import."""
    if name != "torch" and not has_gpu():
        raise GraderError(f"backend {name}: {NO_GPU}; install the driver, or use --backend onnx")
    try:
        with needs("export" if name == "torch" else name):
            if name == "torch":
                from .programs import EXPORT, stored_program

                if gpu_only and importlib.util.find_spec("torch") and not stored_program(bundle, "fp16"):
                    patience.check(EXPORT)
                with suppress(OSError):  # without a cache, a bundle's own program still runs
                    inductor_cache()
                from .torch import open_torch

                return open_torch(bundle, patience, gpu_only)
            from .engines import library

            library(name)
            from .tensorrt import open_tensorrt

            return open_tensorrt(bundle, name, patience), []
    except GraderError:
        raise
    except Exception as error:  # TensorRT raises TypeError where CUDA can't start, and its import a bare Exception
        raise GraderError(f"backend {name} can't start: {fault_of(error)}") from error


def fault_of(error: Exception) -> str:
    """A library's error in one short line: a compiler's may hold a whole graph."""
    return describe(error) if isinstance(error, GraderError) else f"{type(error).__name__}: {describe(error)[:300]}"


def require(bundle: Bundle, file: str, target: str) -> None:
    if file not in bundle.files:
        raise GraderError(
            f"bundle {bundle.name} has no {file}; make it with: python -m export BUNDLE --to {target} --out DIR"
        )
