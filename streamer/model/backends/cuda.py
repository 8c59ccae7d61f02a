"""What the GPU backends share: pinned buffers, a CUDA graph per batch size, and copies beside the compute."""

import threading
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from streamer.errors import GraderError
from streamer.pixels import Pixels

from .base import MAX_BATCH, Outputs

SIZES = (1, 2, 4, 8, 16, MAX_BATCH)

# Given a device tensor of frames, a function that enqueues the model on them and returns its output tensors.
Binder = Callable[[Tensor], Callable[[], Sequence[Tensor]]]


def pieces(count: int) -> Iterator[tuple[slice, int]]:
    """Cut `count` frames into runs, each with the smallest captured size that holds it."""
    for start in range(0, count, MAX_BATCH):
        stop = min(start + MAX_BATCH, count)
        yield slice(start, stop), next(size for size in SIZES if size >= stop - start)


class _Captured:
    def __init__(self, bind: Binder, shape: tuple[int, ...], stream: torch.cuda.Stream) -> None:
        with torch.cuda.stream(stream):
            self.frames = torch.zeros(shape, dtype=torch.uint8, device="cuda")
            self._enqueue = bind(self.frames)  # owns what the graph points into
            for _ in range(3):  # lazy allocation and kernel selection can't happen during capture
                self._enqueue()
        stream.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.outputs = self._enqueue()


class CudaBackend:
    precision = "fp16"
    batch = 2 * MAX_BATCH  # two runs, so that the second's upload overlaps the first's compute

    @torch.no_grad()
    def __init__(self, name: str, bind: Binder, side: int) -> None:
        self.name, self.device = name, torch.cuda.get_device_name()
        self._lock = threading.Lock()
        self._compute, self._copy = torch.cuda.Stream(), torch.cuda.Stream()
        torch.cuda.synchronize()  # the weights went up on the default stream
        self._graphs = {size: _Captured(bind, (size, side, side, 3), self._compute) for size in reversed(SIZES)}
        self._pinned = torch.empty((self.batch, side, side, 3), dtype=torch.uint8, pin_memory=True)
        self._uploaded = torch.empty_like(self._pinned, device="cuda")
        self._results = [
            torch.empty((self.batch, *output.shape[1:]), dtype=output.dtype, pin_memory=True)
            for output in self._graphs[1].outputs
        ]

    def __call__(self, frames: Pixels) -> Outputs:
        with self._lock:  # the buffers are shared
            return Outputs.joined([self._run(frames[at : at + self.batch]) for at in range(0, len(frames), self.batch)])

    @torch.no_grad()
    def _run(self, frames: Pixels) -> Outputs:
        for rows, size in pieces(len(frames)):
            count, captured = rows.stop - rows.start, self._graphs[size]
            self._pinned.numpy()[rows] = frames[rows]
            with torch.cuda.stream(self._copy):
                self._uploaded[rows].copy_(self._pinned[rows], non_blocking=True)
            self._compute.wait_stream(self._copy)
            with torch.cuda.stream(self._compute):
                captured.frames[:count].copy_(self._uploaded[rows], non_blocking=True)
                captured.graph.replay()
                for result, output in zip(self._results, captured.outputs, strict=True):
                    result[rows].copy_(output[:count], non_blocking=True)
        self._compute.synchronize()
        return Outputs.of(*(result[: len(frames)].numpy().copy() for result in self._results))


def require_cuda(name: str) -> None:
    if not torch.cuda.is_available():
        raise GraderError(f"backend {name}: this torch can't use the GPU; install a CUDA build that fits the driver")
