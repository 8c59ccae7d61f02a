"""What a model looks at: Grad-CAM for each stage, and PHF³'s features before and after fusion."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from streamer.model.loaded import Model
from streamer.picture.views import read_picture
from streamer.states import READABLE, REASONS
from trainer.models.base import Network, normalise
from trainer.models.phf3 import PHF3
from trainer.models.sop import SOPHead
from trainer.models.weights import load_network

from .bundle import look_at


@contextmanager
def _watching(modules: dict[str, nn.Module]) -> Iterator[dict[str, Any]]:
    """Each module's inputs and output, once the model has run."""
    seen: dict[str, Any] = {}
    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(lambda _, *io, name=name: seen.update({name: io})))
        yield seen


def grad_cam(network: Network, images: Tensor, grade: int) -> dict[str, np.ndarray]:
    """N x H x W maps per stage, of the evidence for `grade` over the other grades.

    Grad-CAM averages each channel's gradient over the positions. Second-order pooling centres its input, so its whole
    share cancels in that average; at a stage that feeds it, the gradient also weighs the centred features.
    """
    with _watching(network.stages()) as seen, torch.enable_grad():
        logits = network.eval()(images.clone().requires_grad_())
        outputs = [output for _, output in seen.values()]
        gradients = torch.autograd.grad((4 * logits[:, grade] - logits.sum(1)).sum() / 3, outputs)
    maps, deepest = {}, max(name[-1] for name in seen)
    second_order = any(isinstance(module, SOPHead) for module in network.modules())
    for name, output, gradient in zip(seen, outputs, gradients, strict=True):
        features, weights = network.as_map(output.detach()), network.as_map(gradient)
        average = weights.mean((2, 3), keepdim=True)
        evidence = average * features
        if second_order and name.endswith(deepest):
            evidence += (weights - average) * (features - features.mean((2, 3), keepdim=True))
        maps[name] = evidence.sum(1).relu().numpy()
    return dict(sorted(maps.items())) if isinstance(network, PHF3) else maps


@torch.no_grad()
def fusion_maps(network: PHF3, images: Tensor) -> dict[str, np.ndarray]:
    """The mean size of each branch's features, on both sides of each fusion module."""
    with _watching({str(stage): fusion for stage, fusion in enumerate(network.fusions, 1)}) as seen:
        network.eval()(images)
    return {
        f"{branch} {stage} {when} fusion": pair[index].abs().mean(1).numpy()
        for stage, sides in seen.items()
        for index, branch in enumerate(("pvt", "cnn"))
        for when, pair in zip(("before", "after"), sides, strict=True)
    }


def names_for(images: Sequence[Path]) -> list[str]:
    """Their stems, numbered where one is taken: each grade's folder may have its own 1.png."""
    names: dict[str, str] = {}  # some file systems ignore letter case
    for image in images:
        choices = chain([image.stem], (f"{image.stem}-{number}" for number in count(2)))
        name = next(choice for choice in choices if choice.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())


def explain(model: Model, image: Path, out: Path, grade: int | None = None, stem: str = "") -> list[Path]:
    network, _ = load_network(bundle := model.bundle)
    picture = read_picture(image, bundle.preparation.picture_size)
    frame, state = bundle.preparation(picture), look_at(model, [picture]).states[0]
    images = normalise(torch.from_numpy(frame)[None], network.mean, network.std)
    if grade is None:
        logits = network(images)[0].detach() / bundle.calibration["temperature"]
        grade = int((logits + torch.tensor(bundle.calibration["bias"])).argmax())
    aside = "" if state == READABLE else f". The gate gives this picture no grade: {REASONS[state]}"
    sheets = {"grad-cam": (f"Grad-CAM for MES {grade}{aside}", grad_cam(network, images, grade))}
    if isinstance(network, PHF3) and network.fusions:
        sheets["fusion"] = ("Features before and after fusion", fusion_maps(network, images))
    out.mkdir(parents=True, exist_ok=True)
    written = []
    for kind, (title, maps) in sheets.items():
        rows = -(-len(maps) // 4)
        figure = Figure((12.5, 2.7 * rows + 0.3), layout="constrained")
        figure.suptitle(title)
        grid = figure.subplots(rows, 5, squeeze=False)
        grid[0, 0].imshow(frame)
        grid[0, 0].set_title("what the model sees")
        for axes, (name, values) in zip(grid[:, 1:].flat, maps.items(), strict=False):
            axes.imshow(frame.mean(2), cmap="gray", extent=(0, 1, 0, 1))
            axes.imshow(values[0], cmap="inferno", alpha=0.6, extent=(0, 1, 0, 1), interpolation="bicubic")
            axes.set_title(name)
        for axes in grid.flat:
            axes.axis("off")
        written.append(out / f"{stem or image.stem}-{kind}.png")
        figure.savefig(written[-1], dpi=100, metadata={"Title": title})
    return written
