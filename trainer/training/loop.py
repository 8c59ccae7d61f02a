"""Train one model. Every random draw is seeded by its step, so a resumed run ends with the same weights."""

import math
import sys
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.state import AcceleratorState
from timm.optim import create_optimizer_v2
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm import tqdm

from streamer.errors import GraderError
from streamer.files import replacing
from trainer.augment.views import Augmented
from trainer.data.layouts import Still
from trainer.models import build
from trainer.models.base import Network, normalise
from trainer.recipes.schema import Recipe

from .depthwise import keep_slow_layers_in_fp32
from .draws import draws
from .losses import criterion, soft_targets, total_loss
from .teacher import as_taught, lessons_at, load_transformer

CHECKPOINT_EVERY_S = 300  # and after every epoch
_PATIENCE = timedelta(hours=24)  # the other processes wait while the first makes a teacher's grades


def make_accelerator(precision: str) -> Accelerator:
    if precision == "auto" and torch.cuda.is_available():
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    elif precision == "auto":  # emulated bfloat16 is far slower than FP32
        precision = "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"
    AcceleratorState._reset_state()  # or a program's first precision would be the only one that it may use
    group = InitProcessGroupKwargs(timeout=_PATIENCE)
    return Accelerator(mixed_precision=precision, cpu=not torch.cuda.is_available(), kwargs_handlers=[group])


def learning_rate(recipe: Recipe, step: int, per_epoch: int, total: int) -> float:
    how = recipe.optimiser
    warmup = how.warmup_epochs * per_epoch
    if step < warmup:
        return how.lr * min(1, (step + 1) / warmup)
    if how.schedule == "step":
        return how.lr * 0.1 ** (step // per_epoch // how.step_epochs)
    return how.lr * (1 + math.cos(math.pi * (step - warmup) / (total - warmup))) / 2


def _blend(decay: float, averaged: Tensor, latest: Tensor, count: Tensor | int) -> Tensor:
    """The decay starts low, or a short run's average would still be mostly its random start."""
    if not latest.is_floating_point():
        return latest
    return averaged.lerp(latest, 1 - torch.as_tensor((1 + count) / (10 + count)).clamp(max=decay))


def _move_towards(network: Network, other: Network, share: float) -> None:
    """One was trained from the other, so weights between them work as a model too."""
    for own, theirs in zip(network.state_dict().values(), other.state_dict().values(), strict=True):
        if own.is_floating_point():
            own.lerp_(theirs, share)


def fit(
    recipe: Recipe,
    stills: list[Still],
    folder: Path,
    accelerator: Accelerator,
    validate: Callable[[Network], float] | None = None,
    workers: int = 0,
) -> Network:
    """The last epoch's model or, given `validate`, the best. Continues from `folder`'s checkpoint."""
    rank, world, how = accelerator.process_index, accelerator.num_processes, recipe.optimiser
    if recipe.batch % (world * recipe.accumulate):
        raise GraderError(
            f"batch {recipe.batch} can't be cut evenly over {world} processes x {recipe.accumulate} pieces"
        )
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / "checkpoint.pt"
    resumed, started = checkpoint.exists(), None
    torch.manual_seed(recipe.seed)
    # Before the start trains, so that a failed download shows at once.
    transformer = load_transformer(recipe.teacher) if recipe.teacher and not resumed else None
    if recipe.start and not resumed:
        started = fit(recipe.start, stills, folder / "start", accelerator, None, workers).state_dict()
    torch.manual_seed(recipe.seed)
    own_weights: dict[str, Any] = {"pretrained": False} if resumed or started else {}
    network = build(**recipe.model | own_weights)
    if started:
        network.load_state_dict(started)
    network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if accelerator.device.type == "cpu" and accelerator.mixed_precision == "bf16":
        keep_slow_layers_in_fp32(network)
    average = AveragedModel(network, avg_fn=partial(_blend, how.average), use_buffers=True) if how.average else None
    kept: Any = average.module if average else network
    name = "momentum" if how.name == "sgd" else how.name  # timm's "sgd" is Nesterov's
    model, optimiser = accelerator.prepare(
        network, create_optimizer_v2(network, name, how.lr, how.weight_decay, how.momentum)
    )
    parts = {"network": network, "average": average, "optimiser": optimiser, "scaler": accelerator.scaler}
    state: dict[str, Any] = {"format_version": 1, "step": 0, "best_score": -math.inf, "best": None}
    if resumed:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for key, part in parts.items():
            if part is not None and key in state:
                part.load_state_dict(state.pop(key))

    grades = [still.grade for still in stills]
    per_epoch = max(1, len(stills) // recipe.batch)
    total = min(recipe.epochs * per_epoch, recipe.max_steps or 2**62)
    steps = range(state["step"], total)

    def batches(shown: Recipe, drawn: Iterable[Any]) -> DataLoader[dict[str, Tensor]]:
        dataset = Augmented(stills, shown.preparation, shown.augmentation)
        return DataLoader(
            dataset, batch_sampler=drawn, num_workers=workers, pin_memory=accelerator.device.type == "cuda"
        )

    if recipe.teacher:
        graded = range(min(total, recipe.teacher.epochs * per_epoch))
        views = batches(as_taught(recipe), list(draws(recipe, grades, graded, per_epoch, slice(None))))
        lessons = lessons_at(folder, transformer, network if started else None, views, accelerator)
    loader = batches(recipe, draws(recipe, grades, steps, per_epoch, slice(rank, None, world)))
    score = criterion(recipe.loss, soft_targets(torch.tensor(grades)).sum(0))
    weights = {str(output): weight for output, weight in recipe.loss.weights.items()}
    bar = tqdm(desc=folder.name, total=total, initial=steps.start, disable=None if rank == 0 else True)
    saved_at, losses = time.monotonic(), []
    model.train()
    for step, batch in zip(steps, loader, strict=True):
        torch.manual_seed(int(np.random.SeedSequence([recipe.seed, step, rank]).generate_state(1)[0]))
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(recipe, step, per_epoch, total)
        if recipe.teacher:
            labels = soft_targets(batch["grade"]).float()
            batch["targets"] = labels.lerp(lessons[step % len(lessons)], recipe.teacher.share)
        for piece in range(recipe.accumulate):
            part_of = {
                key: value.chunk(recipe.accumulate)[piece].to(accelerator.device) for key, value in batch.items()
            }
            outputs = model(normalise(part_of["frames"], network.mean, network.std))
            loss = total_loss(outputs, part_of["grade"], score, weights, part_of.get("local"), part_of.get("targets"))
            accelerator.backward(loss / recipe.accumulate)
            losses.append(loss.item())
        if not math.isfinite(losses[-1]) and accelerator.scaler is None:
            raise GraderError(f"the loss is {losses[-1]} at step {step}; lower optimiser.lr")
        if how.clip:
            accelerator.clip_grad_norm_(network.parameters(), how.clip)
        optimiser.step()
        optimiser.zero_grad()
        if average:
            average.update_parameters(network)
        bar.update()

        epoch_ends = (step + 1) % per_epoch == 0 or step + 1 == total
        if epoch_ends and rank == 0:
            line = f"{folder.name}: epoch {step // per_epoch + 1}, loss {np.mean(losses):.3f}"
            if validate:
                qwk = validate(kept)
                model.train()
                line += f", validation QWK {qwk:.3f}"
                if qwk > state["best_score"]:
                    state.update(best_score=qwk, best={key: value.clone() for key, value in kept.state_dict().items()})
            bar.write(line, sys.stderr)
            losses.clear()
        if rank == 0 and (epoch_ends or time.monotonic() - saved_at > CHECKPOINT_EVERY_S):
            state["step"] = step + 1
            with replacing(checkpoint) as temporary:
                torch.save(
                    state | {key: part.state_dict() for key, part in parts.items() if part is not None}, temporary
                )
            saved_at = time.monotonic()
    bar.close()
    accelerator.free_memory()
    if state["best"]:
        kept.load_state_dict(state["best"])
    if recipe.anchor and recipe.start:
        earlier, place = recipe.start, folder / "start"
        while earlier.start and recipe.anchor_to == "first":
            earlier, place = earlier.start, place / "start"
        _move_towards(kept, fit(earlier, stills, place, accelerator, None, workers), recipe.anchor)
    return kept.eval()
