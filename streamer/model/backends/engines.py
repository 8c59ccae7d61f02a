"""Build TensorRT engines from a bundle's FP16 graph, and keep them."""

import hashlib
import importlib
import platform
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from streamer.errors import GraderError, needs
from streamer.files import write_bytes
from streamer.model.bundle import INPUT, ONNX, Bundle

from . import require
from .base import MAX_BATCH

PORTABLE = "any RTX"  # TensorRT-RTX compiles for the card when the engine is loaded


@cache
def library(name: str) -> tuple[Any, Any]:
    """The `tensorrt` or `tensorrt-rtx` module, and the one logger that it allows."""
    with needs(name):
        trt = importlib.import_module(name.replace("-", "_"))
    return trt, trt.Logger(trt.Logger.ERROR)


def engine_name(bundle: Bundle, name: str, gpu: str) -> str:
    """Holds all that an engine depends on, so a stale one is never found."""
    require(bundle, ONNX["fp16"], "onnx")
    key = (
        bundle.files[ONNX["fp16"]],
        library(name)[0].__version__,
        gpu,
        platform.system(),
        platform.machine(),
        MAX_BATCH,
    )
    return f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.engine"


def cache_folder() -> Path:
    return user_cache_path("uc-grader", ensure_exists=True)


def build_engine(bundle: Bundle, name: str, gpu: str) -> bytes:
    """Precision is in the graph: TensorRT 11 has no FP16 flag, and a strongly typed network works from 10.12."""
    trt, logger = library(name)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(bundle.path(ONNX["fp16"]).read_bytes()):
        raise GraderError(f"{name} can't parse the graph: {parser.get_error(0)}")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    side = bundle.preparation.size
    profile.set_shape(INPUT, *((batch, side, side, 3) for batch in (1, 4, MAX_BATCH)))
    if config.add_optimization_profile(profile) < 0:
        raise GraderError(f"{name} refused the batch sizes 1 to {MAX_BATCH}")
    timings = None
    if name == "tensorrt":  # TensorRT-RTX times nothing at build
        timings = (cache_folder() / engine_name(bundle, name, gpu)).with_suffix(".timing")
        known = config.create_timing_cache(timings.read_bytes() if timings.exists() else b"")
        if known is None or not config.set_timing_cache(known, ignore_mismatch=False):
            known = config.create_timing_cache(b"")
            config.set_timing_cache(known, ignore_mismatch=False)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise GraderError(f"{name} could not build an engine; its own messages are above")
    if timings:
        write_bytes(timings, bytes(config.get_timing_cache().serialize()))
    return bytes(plan)


def load_engine(bundle: Bundle, name: str, gpu: str, deserialise: Callable[[bytes], Any]) -> Any:
    """The bundle's engine for this setup, or the cached one, or a new one if neither loads."""
    file = engine_name(bundle, name, gpu)
    cached = cache_folder() / file
    for path in [*([bundle.path(file)] if file in bundle.files else []), *([cached] if cached.exists() else [])]:
        if (engine := deserialise(path.read_bytes())) is not None:
            return engine
    plan = build_engine(bundle, name, gpu)
    if (engine := deserialise(plan)) is None:
        raise GraderError(f"{name} built an engine that this GPU can't load")
    write_bytes(cached, plan)
    return engine
