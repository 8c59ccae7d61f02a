"""An exported torch program: FP16 with CUDA graphs on a GPU, compiled by torch-tensorrt where that is installed."""

import importlib.util
import json
import warnings
import zipfile
from functools import partial
from pathlib import Path

import torch
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass

from streamer.errors import GraderError
from streamer.model.bundle import PROGRAM, Bundle
from streamer.pixels import Pixels

from . import require
from .base import MAX_BATCH, Backend, Outputs
from .cuda import SIZES, CudaBackend
from .verify import verify


class CpuProgram:
    """Where torch sees no GPU. It says so in its `device`."""

    name, precision, device, batch = "torch", "fp32", "CPU", 4

    def __init__(self, program: ExportedProgram) -> None:
        self._module = program.module()

    @torch.no_grad()
    def __call__(self, frames: Pixels) -> Outputs:
        parts = torch.tensor(frames).split(MAX_BATCH)
        return Outputs.joined([Outputs.of(*(output.numpy() for output in self._module(part))) for part in parts])


def open_torch(bundle: Bundle) -> Backend:
    file = PROGRAM["fp16" if torch.cuda.is_available() else "fp32"]
    require(bundle, file, "torch")
    program = load_program(bundle.path(file))
    if not torch.cuda.is_available():
        on_cpu = CpuProgram(program)
        verify(on_cpu, bundle)
        return on_cpu
    program, side = move_to_device_pass(program, "cuda"), bundle.preparation.size
    compiled = importlib.util.find_spec("torch_tensorrt") is not None
    torch.backends.cudnn.benchmark = True
    module = _compile(program, side) if compiled else program.module().to(memory_format=torch.channels_last)
    backend = CudaBackend("torch-tensorrt" if compiled else "torch", lambda frames: partial(module, frames), side)
    verify(backend, bundle, SIZES)
    return backend


def load_program(path: Path) -> ExportedProgram:
    """`torch.export.load` unpickles whatever an archive asks it to, so only plain tensors get that far."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            name = member.filename.partition("/")[2]
            if name.endswith("_config.json"):
                plain = not any(entry["use_pickle"] for entry in json.loads(archive.read(member))["config"].values())
            else:
                plain = (
                    member.file_size == 0
                    or name.startswith(("data/weights/weight_", "data/constants/tensor_", ".data/"))
                    or name in ("models/model.json", "archive_format", "archive_version", "byteorder")
                )
            if not plain:
                raise GraderError(f"{path}: {member.filename} would be unpickled; export the bundle again")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given buffer is not writable")  # nothing writes to the weights
        return torch.export.load(path)


def _compile(program: ExportedProgram, side: int) -> torch.nn.Module:
    import torch_tensorrt  # late: without a driver the import fails

    low, usual, high = ((batch, side, side, 3) for batch in (1, 4, MAX_BATCH))
    frames = torch_tensorrt.Input(min_shape=low, opt_shape=usual, max_shape=high, dtype=torch.uint8)
    # The program is FP16 already: `enabled_precisions` is ignored. Without the last flag, parts stay in torch unsaid.
    return torch_tensorrt.dynamo.compile(program, arg_inputs=[frames], min_block_size=1, require_full_compilation=True)
