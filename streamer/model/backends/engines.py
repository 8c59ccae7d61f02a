"""Build TensorRT engines from a bundle's FP16 graph, and keep them."""

import importlib
import platform
from collections.abc import Callable
from functools import cache
from typing import Any

from streamer.errors import GraderError, needs
from streamer.files import write_bytes
from streamer.model.bundle import INPUT, ONNX, Bundle

from . import require
from .base import SIZES
from .builds import Build, Patience, cache_folder, digest

RTX = "tensorrt-rtx"
PORTABLE = "any RTX"  # TensorRT-RTX compiles for the card when the engine is loaded
_BUILDS = {"tensorrt": Build("a TensorRT engine", 120 * len(SIZES)), RTX: Build("a TensorRT-RTX engine", 30)}


@cache
def library(name: str) -> tuple[Any, Any]:
    """The `tensorrt` or `tensorrt-rtx` module, and the one logger that it allows."""
    with needs(name):
        trt = importlib.import_module(name.replace("-", "_"))
    return trt, trt.Logger(trt.Logger.ERROR)


def engine_name(bundle: Bundle, name: str, gpu: str) -> str:
    require(bundle, ONNX["fp16"], "onnx")
    system = platform.system(), platform.machine()
    return f"{name}-{digest(bundle.files[ONNX['fp16']], library(name)[0].__version__, gpu, system, SIZES)}.engine"


def build_engine(bundle: Bundle, name: str, gpu: str) -> bytes:
    """Profile i takes batches of up to `SIZES[i]`, and its kernels are chosen for that size.

    Precision is in the graph: TensorRT 11 has no FP16 flag, and a strongly typed network works from 10.12.
    """
    trt, logger = library(name)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(bundle.path(ONNX["fp16"]).read_bytes()):
        raise GraderError(f"{name} can't parse the graph: {parser.get_error(0)}")
    config, side = builder.create_builder_config(), bundle.preparation.size
    for size in SIZES:
        profile = builder.create_optimization_profile()
        profile.set_shape(INPUT, *((batch, side, side, 3) for batch in (1, size, size)))
        if config.add_optimization_profile(profile) < 0:
            raise GraderError(f"{name} refused the profile for batches of {size}")
    timings = None
    if name == RTX:  # it times nothing at build
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or it may allocate as it runs, which ends a capture
    else:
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


def load_engine(bundle: Bundle, name: str, gpu: str, deserialise: Callable[[bytes], Any], patience: Patience) -> Any:
    """The bundle's engine for this setup, or the cached one, or a new one if neither loads."""
    file = engine_name(bundle, name, gpu)
    cached = cache_folder() / file
    for path in [*([bundle.path(file)] if file in bundle.files else []), *([cached] if cached.exists() else [])]:
        if (engine := deserialise(path.read_bytes())) is not None:
            return engine
        if path == cached:
            cached.unlink(missing_ok=True)
    patience.once(_BUILDS[name], cached, lambda: write_bytes(cached, build_engine(bundle, name, gpu)))
    if (engine := deserialise(cached.read_bytes())) is None:
        raise GraderError(f"{name} built an engine that this GPU can't load")
    return engine
