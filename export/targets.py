"""What a bundle can be exported to. A graph enters the bundle only after it has passed its check."""

import importlib.util
from copy import deepcopy
from dataclasses import asdict

import torch

from streamer.errors import GraderError
from streamer.files import write_bytes
from streamer.machine import NO_GPU, has_gpu
from streamer.model.backends import open_backend
from streamer.model.backends.base import Runner
from streamer.model.backends.verify import probe_fault
from streamer.model.bundle import ONNX, PROBE, PROGRAM, Bundle
from streamer.pixels import Pixels

from .deploy import Deployed
from .graphs import save_program, to_onnx, to_program
from .parity import LIMITS, Parity, Reference, probe_of

CALIBRATION_FRAMES = 100  # at most a third of the real frames; the check uses the others


def export_onnx(bundle: Bundle, real: Pixels | None, precisions: tuple[str, ...] = ("fp32", "int8", "fp16")) -> None:
    """FP32 must pass. INT8 or FP16 is left out if it fails, and the streamer then runs FP32."""
    from streamer.model.backends.onnx import Session

    from .half import with_rounding
    from .quantise import quantise

    split = 0 if real is None or "int8" not in precisions else min(CALIBRATION_FRAMES, len(real) // 3)
    reference = _reference(bundle, None if real is None else real[split:])
    if "fp32" in precisions:
        graph = to_onnx(Deployed(bundle).optimised())
        content = graph.SerializeToString()
        _insist(_admit(bundle, ONNX["fp32"], "fp32", content, reference.compare(Session(content))), "the FP32 graph")
        if real is not None and split:
            content = quantise(graph, real[:split], sparing=bundle.cpu_precision != "int8")
            _admit(bundle, ONNX["int8"], "int8", content, reference.compare(Session(content)))
        elif ONNX["int8"] in bundle.files:
            print(f"{ONNX['int8']}: kept; {Parity(**bundle.checks[ONNX['int8']])}, when it was made")
        elif "int8" in precisions:
            print(f"{ONNX['int8']}: not made; it is calibrated on real frames, so give --frames")
    if "fp16" in precisions:
        graph = to_onnx(Deployed(bundle).optimised(half=True))
        rounded = Session(with_rounding(graph), optimise=False)
        if _admit(bundle, ONNX["fp16"], "fp16", graph.SerializeToString(), reference.compare(rounded)):
            _foresee_loading(bundle, ONNX["fp16"], rounded)


def export_engine(bundle: Bundle, real: Pixels | None, name: str) -> None:
    """`tensorrt-rtx` builds without a GPU. With one, the engine is also run against the reference."""
    from streamer.model.backends.engines import PORTABLE, build_engine, engine_name, library
    from streamer.model.backends.tensorrt import gpu_key

    if name == "tensorrt" and not has_gpu():
        raise GraderError(f"--to tensorrt builds for the GPU at hand, and {NO_GPU}; --to tensorrt-rtx needs none")
    library(name)
    if real is not None or ONNX["fp16"] not in bundle.files:
        export_onnx(bundle, real, ("fp16",))
    _insist(ONNX["fp16"] in bundle.files, "the FP16 graph")
    gpu = gpu_key(name) if name == "tensorrt" else PORTABLE
    file = engine_name(bundle, name, gpu)
    try:
        plan = build_engine(bundle, name, gpu)
    except TypeError as error:  # TensorRT's way to say that CUDA can't start
        raise GraderError(f"{name} can't start; its own messages are above") from error
    write_bytes(bundle.folder / file, plan)
    bundle.add(file)
    print(f"{file}: FP16 engine for {gpu}; it is compared with FP32 on the GPU whenever it is loaded")
    if name == "tensorrt":
        open_backend(bundle, name)


def export_torch(bundle: Bundle, real: Pixels | None, compiled: bool = False) -> None:
    """FP16 for a GPU and FP32 for the CPU. torch-tensorrt compiles the FP16 program when it is loaded."""
    from streamer.model.backends.torch import CpuProgram

    if compiled and not (has_gpu() and importlib.util.find_spec("torch_tensorrt")):
        raise GraderError(
            "--to torch-tensorrt needs an NVIDIA GPU and: pip install torch-tensorrt; --to torch needs neither"
        )
    reference = _reference(bundle, real)
    for precision, file in PROGRAM.items():
        model = Deployed(bundle).optimised(half=precision == "fp16")
        program = to_program(model)
        if precision == "fp32":
            parity = reference.compare(CpuProgram(program))
        elif torch.cuda.is_available():
            on_card = deepcopy(model).cuda()  # the program shares its weights, and is stored for the CPU
            parity = reference.compare(on_card.run)
            _foresee_loading(bundle, file, on_card.run)
        else:  # torch's FP16 convolutions on a CPU are too slow to run
            parity = None
        _insist(parity is None or parity.passes(precision), f"{file} ({parity})")
        save_program(program, bundle.folder / file)
        if parity:
            bundle.checks[file] = asdict(parity)
        bundle.add(file)
        print(f"{file}: {parity or 'not run here; it is compared with FP32 on the GPU whenever it is loaded'}")
    if compiled:
        backend, why = open_backend(bundle, "torch")
        if backend.name != "torch-tensorrt":
            raise GraderError(f"the programs were exported, but the trial compilation failed ({why})")
        print("torch-tensorrt compiled it, and it agrees with FP32")


def ensure_program(bundle: Bundle) -> None:
    """For timing: exporting a large model again would take a minute."""
    if PROGRAM["fp16"] not in bundle.files:
        export_torch(bundle, None)


def _reference(bundle: Bundle, real: Pixels | None) -> Reference:
    """Also stores the probe."""
    model = Deployed(bundle)
    write_bytes(bundle.folder / PROBE, probe_of(model.run, bundle.preparation))
    bundle.add(PROBE)
    return Reference(model.run, bundle.preparation, real)


def _admit(bundle: Bundle, file: str, precision: str, content: bytes, parity: Parity) -> bool:
    if passed := parity.passes(precision):
        write_bytes(bundle.folder / file, content)
        bundle.checks[file] = asdict(parity)
        bundle.add(file)
        print(f"{file}: {parity}")
    else:
        print("{}: REFUSED: {}; the limits are {:.1%}, {} and {:.1%}".format(file, parity, *LIMITS[precision]))
        bundle.remove(file)
    return passed


def _foresee_loading(bundle: Bundle, file: str, runner: Runner) -> None:
    """Only a warning: the GPU that loads it has kernels of its own, and decides."""
    if fault := probe_fault(runner, bundle):
        print(f"{file}: WARNING: a GPU backend may be refused when it loads. In FP16 the probe differs {fault}")


def _insist(passed: bool, what: str) -> None:
    if not passed:
        raise GraderError(f"{what} disagrees with the torch model")
