"""The ways to run a torch program that is on the card: compiled by torch-tensorrt or by Inductor, or as it is."""

import importlib.util
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import nn
from torch.export import ExportedProgram

from streamer.model.bundle import PROGRAM, Bundle

from .base import SIZES
from .builds import Build, Patience, digest, inductor_cache
from .cuda import Bound, CudaBackend, card_name

KERNELS = Build("the model's GPU kernels", 35 * len(SIZES))
ENGINES = Build("engines with torch-tensorrt", 120 * len(SIZES))


def compilers() -> dict[str, Callable[[ExportedProgram, Bundle, Patience], CudaBackend]]:
    """Those that are installed, fastest first."""
    installed = importlib.util.find_spec("torch_tensorrt")
    return {**({"torch-tensorrt": _by_torch_tensorrt} if installed else {}), "Inductor": _by_inductor}


def uncompiled(program: ExportedProgram, bundle: Bundle) -> CudaBackend:
    return _captured(_module(program), bundle)


def _by_inductor(program: ExportedProgram, bundle: Bundle, patience: Patience) -> CudaBackend:
    """Inductor can't be asked what its cache holds, so a mark in that cache says what has been compiled."""
    compiled, backends = torch.compile(_module(program), fullgraph=True, dynamic=False), []
    key = digest(bundle.files[PROGRAM["fp16"]], str(torch.__version__), card_name(), SIZES)
    mark = inductor_cache() / f"uc-grader-{key}"

    def build() -> None:
        backends.append(_captured(compiled, bundle))
        mark.touch()

    patience.once(KERNELS, mark, build)
    return backends[0] if backends else _captured(compiled, bundle)


def _by_torch_tensorrt(program: ExportedProgram, bundle: Bundle, patience: Patience) -> CudaBackend:
    """A module has one execution context, so each size has a module and there is a single lane."""
    patience.check(ENGINES)
    import torch_tensorrt  # late: without a driver the import fails

    patience.spend(ENGINES)

    @cache
    def module(shape: tuple[int, ...]) -> nn.Module:
        low, high = ((size, *shape[1:]) for size in (SIZES[0], SIZES[-1]))
        frames = torch_tensorrt.Input(min_shape=low, opt_shape=shape, max_shape=high, dtype=torch.uint8)
        # The program is FP16 already: `enabled_precisions` is ignored. Without the last flag, parts stay in torch.
        return torch_tensorrt.dynamo.compile(
            program, arg_inputs=[frames], min_block_size=1, require_full_compilation=True
        )

    return CudaBackend("torch-tensorrt", lambda frames: Bound(partial(module(tuple(frames.shape)), frames)), bundle, 1)


def _module(program: ExportedProgram) -> nn.Module:
    """Only the filters go channels last. An attention bias in that order rules out the fused FP16 kernels."""
    module = program.module()
    module.graph.eliminate_dead_code()  # export leaves calls such as `promote_types`, which `torch.compile` can't trace
    module.recompile()
    for weight in module.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return module


def _captured(module: Callable[..., tuple[torch.Tensor, ...]], bundle: Bundle) -> CudaBackend:
    return CudaBackend("torch", lambda frames: Bound(partial(module, frames)), bundle)
