"""Choose what runs the model."""

from streamer.errors import GraderError, describe, needs
from streamer.machine import NO_GPU, has_gpu
from streamer.model.bundle import Bundle

from .base import Backend

GPU_BACKENDS = ("tensorrt", "tensorrt-rtx", "torch")  # fastest first
NAMES = ("auto", *GPU_BACKENDS, "onnx", "onnx-int8", "onnx-fp32")


def open_backend(bundle: Bundle, name: str = "auto", threads: int | None = None) -> tuple[Backend, str]:
    """The backend, warmed up, and why it was chosen. One that is asked for by name works or is an error."""
    if name not in NAMES:
        raise GraderError(f"unknown backend {name!r}; choose from {', '.join(NAMES)}")
    if name != "auto":
        return _open(bundle, name, threads), "asked for by name"
    passed_over = []
    for candidate in GPU_BACKENDS if has_gpu() else ():
        try:
            backend = _open(bundle, candidate, threads)
        except (GraderError, ImportError, RuntimeError) as error:
            passed_over.append(f"{candidate}: {describe(error)}")
            continue
        if backend.device != "CPU":
            return backend, "; ".join(["the fastest that works", *passed_over])
        passed_over.append(f"{candidate}: torch sees no GPU")
    return _open(bundle, "onnx", threads), "; ".join(passed_over) or NO_GPU


def _open(bundle: Bundle, name: str, threads: int | None) -> Backend:
    if name.startswith("onnx"):
        from .onnx import OnnxBackend

        return OnnxBackend(bundle, name.partition("-")[2] or None, threads)
    if name == "torch":
        with needs("export"):
            from .torch import open_torch
        return open_torch(bundle)
    if not has_gpu():
        raise GraderError(f"backend {name}: {NO_GPU}; install the driver, or use --backend onnx")
    with needs(name):
        from .tensorrt import open_tensorrt

        return open_tensorrt(bundle, name)


def require(bundle: Bundle, file: str, target: str) -> None:
    if file not in bundle.files:
        raise GraderError(
            f"bundle {bundle.name} has no {file}; make it with: python -m export BUNDLE --to {target} --out DIR"
        )
