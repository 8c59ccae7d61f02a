"""TensorRT and TensorRT-RTX, which share an API. torch supplies the memory, the streams and the graph capture."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from streamer.errors import GraderError
from streamer.files import write_bytes
from streamer.model.bundle import INPUT, OUTPUTS, Bundle

from .base import SIZES
from .builds import Patience, cache_folder, digest
from .cuda import Bound, CudaBackend, card_name, require_cuda
from .engines import PORTABLE, RTX, engine_name, library, load_engine

T = TypeVar("T")


def gpu_key(name: str) -> str:
    require_cuda(name)
    return PORTABLE if name == RTX else card_name()


def open_tensorrt(bundle: Bundle, name: str, patience: Patience) -> CudaBackend:
    engine = _Engine(bundle, name, patience)
    backend = CudaBackend(name, engine.bind, bundle)
    engine.keep_kernels()
    return backend


class _Engine:
    """Holds all that must outlive its contexts."""

    def __init__(self, bundle: Bundle, name: str, patience: Patience) -> None:
        gpu, (trt, logger), self._name = gpu_key(name), library(name), name
        torch.cuda.synchronize()  # starts torch's CUDA context, which TensorRT then shares
        self._runtime = trt.Runtime(logger)
        self._engine = engine = load_engine(bundle, name, gpu, self._runtime.deserialize_cuda_engine, patience)
        self._outputs = [each for each in map(engine.get_tensor_name, range(engine.num_io_tensors)) if each != INPUT]
        self._outputs.sort(key=lambda output: (*OUTPUTS, output).index(output))
        if any(engine.get_tensor_dtype(output) != trt.float32 for output in self._outputs):
            raise GraderError(f"backend {name}: the graph has an output that is not FP32; export the bundle again")
        self._scratch: dict[int, Tensor] = {}  # by stream, on which one context runs at a time
        self._context_options = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        self._kernels: Any = None
        self._kernels_path = cache_folder() / f"{name}-{digest(engine_name(bundle, name, gpu), card_name())}.kernels"
        if name == RTX:
            self._context_options = self._rtx_config(trt)

    def _rtx_config(self, trt: Any) -> Any:
        """Left to itself it runs fallback kernels until it has specialised, and a captured graph would keep those."""
        config = self._checked(self._engine.create_runtime_config(), "create_runtime_config")
        config.set_execution_context_allocation_strategy(trt.ExecutionContextAllocationStrategy.USER_MANAGED)
        config.dynamic_shapes_kernel_specialization_strategy = trt.DynamicShapesKernelSpecializationStrategy.EAGER
        self._kernels = self._checked(config.create_runtime_cache(), "create_runtime_cache")
        if self._kernels_path.exists():
            self._kernels.deserialize(self._kernels_path.read_bytes())  # it refuses a stale one, and stays empty
        self._checked(config.set_runtime_cache(self._kernels), "set_runtime_cache")
        return config

    def keep_kernels(self) -> None:
        """Those that TensorRT-RTX compiled for this card."""
        if self._kernels is not None:
            write_bytes(self._kernels_path, bytes(self._kernels.serialize()))

    def bind(self, frames: Tensor) -> Bound:
        """A captured graph freezes shapes and addresses, so each has a context. torch aligns to 512 bytes."""
        checked, stream = self._checked, torch.cuda.current_stream().cuda_stream
        context = checked(self._engine.create_execution_context(self._context_options), "create_execution_context")
        profile = SIZES.index(len(frames))
        checked(context.set_optimization_profile_async(profile, stream), "set_optimization_profile_async")
        checked(context.set_input_shape(INPUT, tuple(frames.shape)), "set_input_shape")
        if stream not in self._scratch:
            self._scratch[stream] = torch.empty(self._engine.device_memory_size_v2, dtype=torch.uint8, device="cuda")
        context.set_device_memory(self._scratch[stream].data_ptr(), len(self._scratch[stream]))
        outputs = [
            torch.empty(tuple(context.get_tensor_shape(name)), dtype=torch.float32, device="cuda")
            for name in self._outputs
        ]
        for name, tensor in zip((INPUT, *self._outputs), (frames, *outputs), strict=True):
            checked(context.set_tensor_address(name, tensor.data_ptr()), "set_tensor_address")

        def enqueue() -> list[Tensor]:
            self._checked(context.execute_async_v3(stream), "execute_async_v3")
            return outputs

        return Bound(enqueue, lambda: self._name != RTX or bool(context.is_stream_capturable(stream)))

    def _checked(self, result: T, call: str) -> T:
        if result is None or result is False:
            raise GraderError(f"backend {self._name}: {call} failed")
        return result
