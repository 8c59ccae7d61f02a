"""An exported torch program: on a GPU in FP16, compiled and under CUDA graphs; otherwise in FP32 on the CPU."""

import json
import warnings
import zipfile
from pathlib import Path

import torch
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass

from streamer.errors import GraderError
from streamer.model.bundle import PROGRAM, Bundle
from streamer.pixels import Pixels

from . import fault_of
from .base import MAX_BATCH, Backend, Outputs
from .builds import Patience
from .compilers import compilers, uncompiled
from .cuda import require_cuda
from .programs import program_of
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


def open_torch(bundle: Bundle, patience: Patience, gpu_only: bool) -> tuple[Backend, list[str]]:
    """With notes on what compiled it, and on what didn't."""
    if gpu_only:
        require_cuda("torch")
    if not torch.cuda.is_available():
        holder = program_of(bundle, "fp32", patience)
        verify(on_cpu := CpuProgram(load_program(holder.path(PROGRAM["fp32"]))), holder)
        return on_cpu, []
    holder = program_of(bundle, "fp16", patience)
    notes: list[str] = []
    program = move_to_device_pass(load_program(holder.path(PROGRAM["fp16"])), "cuda")
    torch.backends.cudnn.benchmark = True
    for name, compiled in compilers().items():
        try:
            return compiled(program, holder, patience), [f"compiled by {name}", *notes]
        except Exception as error:  # torch-tensorrt raises AssertionError, and a bare Exception
            notes.append(f"not compiled by {name}: {fault_of(error)}")
    return uncompiled(program, holder), notes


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
