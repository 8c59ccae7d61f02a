"""TensorRT and TensorRT-RTX, which share an API. torch supplies the memory, the streams and the graph capture."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from streamer.errors import GraderError
from streamer.model.bundle import INPUT, OUTPUTS, Bundle

from .cuda import SIZES, CudaBackend, require_cuda
from .engines import PORTABLE, library, load_engine
from .verify import verify


def gpu_key(name: str) -> str:
    require_cuda(name)
    return (
        PORTABLE if name == "tensorrt-rtx" else f"{torch.cuda.get_device_name()} {torch.cuda.get_device_capability()}"
    )


def open_tensorrt(bundle: Bundle, name: str) -> CudaBackend:
    gpu, (trt, logger) = gpu_key(name), library(name)
    runtime = trt.Runtime(logger)
    engine = load_engine(bundle, name, gpu, runtime.deserialize_cuda_engine)

    def checked(result: Any, call: str) -> Any:
        if not result:
            raise GraderError(f"backend {name}: {call} failed")
        return result

    def bind(frames: Tensor) -> Callable[[], list[Tensor]]:
        # A captured graph freezes shapes and addresses, so each batch size has a context. torch aligns to 512 bytes.
        context = checked(engine.create_execution_context(), "create_execution_context")
        checked(context.set_input_shape(INPUT, tuple(frames.shape)), "set_input_shape")
        names = [output for output in map(engine.get_tensor_name, range(engine.num_io_tensors)) if output != INPUT]
        names.sort(key=lambda output: (*OUTPUTS, output).index(output))
        outputs = [torch.empty(tuple(context.get_tensor_shape(output)), device="cuda") for output in names]
        for tensor_name, tensor in zip((INPUT, *names), (frames, *outputs), strict=True):
            checked(context.set_tensor_address(tensor_name, tensor.data_ptr()), "set_tensor_address")

        def enqueue(_owners: object = (runtime, engine)) -> list[Tensor]:  # they must outlive the context
            checked(context.execute_async_v3(torch.cuda.current_stream().cuda_stream), "execute_async_v3")
            return outputs

        return enqueue

    backend = CudaBackend(name, bind, bundle.preparation.size)
    verify(backend, bundle, SIZES)
    return backend
