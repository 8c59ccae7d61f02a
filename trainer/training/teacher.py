"""Grades for augmented views, from a linear head on a frozen vision transformer and the network's own start.

A still's label is often wrong for a crop of it, and readers disagree. The two models err on different views, so their
mean is a better target than either, and a small network can learn it. Either can also teach alone.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from safetensors.torch import load_file, save
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from streamer.errors import GraderError
from streamer.files import write_bytes
from streamer.grades import GRADES
from streamer.model.bundle import Bundle
from streamer.model.preparation import Preparation
from trainer.models.base import Network, normalise, timm_model
from trainer.models.weights import load_network
from trainer.recipes.schema import Recipe, Teacher

from .losses import soft_targets

_PENALTY = 0.03  # on the head's squared weights, so that it can't learn single stills


def load_transformer(teacher: Teacher) -> VisionTransformer | None:
    if not teacher.model:
        return None
    try:
        model = timm_model(teacher.model, teacher.pretrained, img_size=teacher.size)
    except TypeError:  # a convolutional network has no img_size
        model = None
    if not isinstance(model, VisionTransformer) or not model.num_prefix_tokens:
        raise GraderError(f"teacher.model must be a plain vision transformer with a class token, not {teacher.model}")
    return model.eval()


def load_mentor(teacher: Teacher, shown: Preparation) -> Network | None:
    """The network of the teacher's bundle, which takes views of any size."""
    if not teacher.bundle:
        return None
    bundle = Bundle.load(teacher.bundle)
    if bundle.preparation.overlays or (bundle.preparation.balance, bundle.preparation.clahe) != (
        shown.balance,
        shown.clahe,
    ):
        raise GraderError(
            f"{teacher.bundle}: a teacher's preparation must balance, equalise and hide as the recipe's does"
        )
    network = load_network(bundle)[0]
    size = (bundle.preparation.size,) * 2
    network.register_forward_pre_hook(lambda _, inputs: F.interpolate(inputs[0], size, mode="bilinear"))
    return network


def as_taught(recipe: Recipe) -> Recipe:
    """The teacher sees each view without clutter or another scope's look."""
    augmentation = recipe.augmentation.model_copy(update={"clutter": 0, "scope": 0})
    return recipe.model_copy(update={"augmentation": augmentation})


def lessons_at(
    folder: Path,
    transformer: VisionTransformer | None,
    start: Network | None,
    views: DataLoader[dict[str, Tensor]],
    accelerator: Accelerator,
) -> Tensor:
    """This process's share of the teacher's grades. The first process makes them, unless the folder has them."""
    path = folder / "teacher.safetensors"
    with accelerator.main_process_first():
        if (transformer or start) and not path.exists():
            found = grade_views(transformer, start, tqdm(views, f"{folder.name}: teacher", disable=None), accelerator)
            write_bytes(path, save({"probabilities": found}))
    return load_file(path)["probabilities"][:, accelerator.process_index :: accelerator.num_processes]


def grade_views(
    transformer: VisionTransformer | None,
    start: Network | None,
    batches: Collection[dict[str, Tensor]],
    accelerator: Accelerator,
) -> Tensor:
    """Probabilities, as batches x views x 4. The head is fitted to these views' own labels."""
    for model in filter(None, (transformer, start)):
        model.to(accelerator.device)
    rows = torch.empty(0)  # one block: thousands of small tensors kept between the large ones fragment the heap
    with torch.no_grad():
        for index, batch in enumerate(batches):
            frames = batch["frames"].to(accelerator.device)
            labels = soft_targets(batch["grade"]).float().nan_to_num()
            own = start.eval()(normalise(frames, start.mean, start.std)) if start else torch.zeros_like(labels)
            described = _describe(transformer, frames).cpu() if transformer else labels[:, :0]
            row = torch.cat([labels, own.float().cpu(), described], 1)
            if index == 0:
                rows = torch.empty(len(batches), *row.shape)
            rows[index] = row
    labels, own, described = rows.flatten(0, 1).tensor_split([len(GRADES), 2 * len(GRADES)], 1)
    with torch.autocast("cpu", enabled=False):
        logits = ([_fitted_logits(described, labels)] if transformer else []) + ([own] if start else [])
    return torch.stack(logits).mean(0).softmax(1).unflatten(0, rows.shape[:2])


def _describe(transformer: Any, frames: Tensor) -> Tensor:
    """The mean patch and the class token, at half, three quarters and all of the depth."""
    images = normalise(frames, transformer.pretrained_cfg["mean"], transformer.pretrained_cfg["std"])
    images = F.interpolate(images, transformer.patch_embed.img_size, mode="bilinear")
    depths = [len(transformer.blocks) * quarters // 4 - 1 for quarters in (2, 3, 4)]
    layers = transformer.forward_intermediates(
        images, depths, return_prefix_tokens=True, norm=True, output_fmt="NLC", intermediates_only=True
    )
    return torch.cat([part for patches, first in layers for part in (patches.float().mean(1), first[:, 0].float())], 1)


def _fitted_logits(features: Tensor, targets: Tensor) -> Tensor:
    features = (features - features.mean(0)) / (features.std(0) + 1e-6)
    head = nn.Linear(features.shape[1], len(GRADES))
    for values in head.parameters():
        nn.init.zeros_(values)
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        value = F.cross_entropy(head(features), targets) + _PENALTY * head.weight.square().sum()
        value.backward()
        return value

    optimiser.step(cost)
    return head(features).detach()
