"""What the GPU backends share: lanes, each with a stream, pinned buffers and a CUDA graph per batch size.

Callers on several threads take a lane each, so one batch is copied while another computes.
"""

import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from streamer.errors import GraderError
from streamer.model.bundle import Bundle
from streamer.pixels import Pixels

from .base import MAX_BATCH, SIZES, Outputs
from .verify import verify

LANES = 2
_capturing = threading.Lock()  # a process may capture one graph at a time


class Bound(NamedTuple):
    """A model that is tied to one tensor of frames on the card."""

    enqueue: Callable[[], Sequence[Tensor]]  # on the current stream; gives its output tensors
    capturable: Callable[[], bool] = lambda: True  # asked once it has run


Binder = Callable[[Tensor], Bound]


class _Captured:
    """Made and called with its lane's stream current."""

    def __init__(self, bind: Binder, shape: tuple[int, ...], stream: torch.cuda.Stream, pool: Any) -> None:
        self.frames = torch.zeros(shape, dtype=torch.uint8, device="cuda")
        self._bound = bind(self.frames)  # owns what the graph points into
        for _ in range(3):  # compiling, lazy allocation and kernel selection can't happen during capture
            self.outputs = self._bound.enqueue()
        stream.synchronize()
        self._graph = torch.cuda.CUDAGraph() if self._bound.capturable() else None
        if self._graph is not None:
            # Other threads may be decoding or grading on the card meanwhile.
            with torch.cuda.graph(self._graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
                self.outputs = self._bound.enqueue()

    def __call__(self) -> Sequence[Tensor]:
        if self._graph is None:
            return self._bound.enqueue()
        self._graph.replay()
        return self.outputs


class _Lane:
    """For one caller at a time, with up to `MAX_BATCH` frames."""

    precision, batch = "fp16", MAX_BATCH

    def __init__(self, name: str, device: str, bind: Binder, side: int) -> None:
        self.name, self.device, self._stream = name, device, torch.cuda.Stream()
        pool = torch.cuda.graph_pool_handle()  # its graphs never run at once, so they share their working memory
        with torch.cuda.stream(self._stream):
            self._graphs = {
                size: _Captured(bind, (size, side, side, 3), self._stream, pool) for size in reversed(SIZES)
            }
        self._pinned = torch.empty((MAX_BATCH, side, side, 3), dtype=torch.uint8, pin_memory=True)
        self._results = [
            torch.empty(output.shape, dtype=output.dtype, pin_memory=True) for output in self._graphs[MAX_BATCH].outputs
        ]

    @torch.no_grad()
    def __call__(self, frames: Pixels | Tensor) -> Outputs:
        count = len(frames)
        captured = self._graphs[next(size for size in SIZES if size >= count)]
        if isinstance(frames, Tensor):
            self._stream.wait_stream(torch.cuda.current_stream())  # which made them
        else:
            self._pinned.numpy()[:count] = frames
            frames = self._pinned[:count]
        with torch.cuda.stream(self._stream):
            captured.frames[:count].copy_(frames, non_blocking=True)
            for result, output in zip(self._results, captured(), strict=True):
                result[:count].copy_(output[:count], non_blocking=True)
        self._stream.synchronize()
        return Outputs.of(*(result[:count].numpy().copy() for result in self._results))


class CudaBackend:
    """It exists only if every graph of every lane gives what the bundle's probe holds."""

    precision, batch = "fp16", MAX_BATCH

    @torch.no_grad()
    def __init__(self, name: str, bind: Binder, bundle: Bundle, lanes: int = LANES) -> None:
        self.name, self.device = name, torch.cuda.get_device_name()
        self._free: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        with _capturing:
            torch.cuda.synchronize()  # the weights went up on the default stream
            for _ in range(lanes):
                verify(lane := _Lane(name, self.device, bind, bundle.preparation.size), bundle, SIZES)
                self._free.put(lane)

    def __call__(self, frames: Pixels | Tensor) -> Outputs:
        """Of frames on the host, or on the card."""
        lane = self._free.get()
        try:
            return Outputs.joined([lane(frames[at : at + MAX_BATCH]) for at in range(0, len(frames), MAX_BATCH)])
        except RuntimeError as error:
            raise GraderError(f"backend {self.name}: the GPU failed ({error}); try --backend onnx") from error
        finally:
            self._free.put(lane)


def require_cuda(name: str) -> None:
    if not torch.cuda.is_available():
        raise GraderError(f"backend {name}: this torch can't use the GPU; install a CUDA build that fits the driver")


def card_name() -> str:
    """What a build for this card depends on."""
    return f"{torch.cuda.get_device_name()} {torch.cuda.get_device_capability()}"
