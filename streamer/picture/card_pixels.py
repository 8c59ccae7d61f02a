"""Crop, shrink and colour conversion in torch, on whatever device holds the frames: `shrink.py` for a GPU.

All of it runs on the default stream. FFmpeg copies NVDEC's frames on that one too, which keeps the two in order.
"""

from collections.abc import Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from av import VideoFrame
from torch import Tensor

from streamer.model.preparation import MUCOSA, Preparation
from streamer.pixels import Box

from .colour import to_rgb

_AT_ONCE = 8  # frames; in FP32 each one at 1080p takes 12 MB


def shrunk(frames: Sequence[VideoFrame], box: Box, width: int, height: int) -> Tensor:
    """N x height x width x 3 uint8 RGB, from NV12, P010 or P016 frames of one size and with the same tags."""
    first = frames[0]
    fields = 2 if first.interlaced_frame else 1  # one field has no combing and is lines enough
    left, top, right, bottom = box.pixels(first.width, first.height // fields)
    columns, rows = max((right - left) // 2, 1), max((bottom - top) // 2, 1)  # of chroma samples, as FFmpeg crops
    planes = []
    for index, step in enumerate((2, 1)):
        # Each tensor holds a reference to its frame. torch's own call of `__dlpack__` has arguments that PyAV refuses.
        whole = (torch.from_dlpack(frame.planes[index].__dlpack__())[::fields] for frame in frames)  # type: ignore[attr-defined]
        cuts = [each[top // 2 * step :, left // 2 * step :][: rows * step, : columns * step] for each in whole]
        planes.append(
            torch.cat([_scaled(cuts[at : at + _AT_ONCE], width, height) for at in range(0, len(cuts), _AT_ONCE)])
        )
    matrix = torch.tensor(to_rgb(first), device=planes[0].device)
    return _bytes(torch.cat(planes, 1).movedim(1, 3) @ matrix[:, :3].T + matrix[:, 3])


def prepares(preparation: Preparation, side: int) -> bool:
    """Whether `prepared` can stand in for it. Hiding, equalising and a strong reduction are left to OpenCV."""
    plain = not (preparation.overlays or preparation.clahe)
    return plain and side == preparation.picture_size and side <= 1.5 * preparation.size


def prepared(squares: Sequence[Tensor], preparation: Preparation) -> Tensor:
    """What `preparation` makes of each square."""
    left, top, right, bottom = preparation.crop.pixels(len(squares[0]), len(squares[0]))
    cut = torch.stack(list(squares))[:, top:bottom, left:right].movedim(3, 1).float()
    views = F.interpolate(cut, (preparation.size, preparation.size), mode="bilinear").movedim(1, 3)
    if preparation.balance:
        views = views * (views.new_tensor(MUCOSA) / views.mean((1, 2), keepdim=True).clamp(min=1)).clamp(0.25, 4)
    return _bytes(views)


def _scaled(cuts: list[Tensor], width: int, height: int) -> Tensor:
    """N x channels x height x width, from 0 to 255."""
    samples = torch.stack(cuts)
    planes = (samples[:, None] if samples.ndim == 3 else samples.movedim(3, 1)).float()
    down, along = _weights(planes.shape[2], height, planes.device), _weights(planes.shape[3], width, planes.device)
    return down @ (planes @ along.T) / (256 if samples.element_size() == 2 else 1)


@lru_cache(maxsize=32)
def _weights(source: int, target: int, device: torch.device) -> Tensor:
    """Target x source: the mean over each new pixel's area, or linear interpolation where it is enlarged."""
    span = max(source / target, 1)
    centres, edges = (torch.arange(target)[:, None] + 0.5) * (source / target), torch.arange(source)
    shares = (torch.minimum(centres + span / 2, edges + 1) - torch.maximum(centres - span / 2, edges)).clamp(min=0)
    return (shares / shares.sum(1, keepdim=True)).to(device)


def _bytes(pictures: Tensor) -> Tensor:
    return pictures.round().clamp(0, 255).to(torch.uint8).contiguous()
