"""Train one model. Every random draw is seeded by its step, so a resumed run ends with the same weights."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from timm.optim import create_optimizer_v2, param_groups_weight_decay
from timm.scheduler import CosineLRScheduler, StepLRScheduler
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from tqdm import tqdm

from streamer.errors import GraderError
from streamer.files import replacing
from trainer.data.stills import Still
from trainer.models import build
from trainer.models.base import Network, normalise
from trainer.recipes.schema import Optimiser, Recipe

from .depthwise import keep_slow_layers_in_fp32
from .draws import draw_weights, draws
from .loading import batches_of
from .losses import criterion, soft_targets, total_loss
from .teacher import as_taught, lessons_at, load_mentor, load_transformer

CHECKPOINT_EVERY_S = 300  # and after every epoch
_PATIENCE = timedelta(hours=24)  # the other processes wait while the first makes a teacher's grades


def make_accelerator() -> Accelerator:
    """For devices and processes. It would keep a program's first precision for ever, so torch's autocast has that."""
    return Accelerator(cpu=not torch.cuda.is_available(), kwargs_handlers=[InitProcessGroupKwargs(timeout=_PATIENCE)])


def dtype_of(precision: str) -> torch.dtype:
    if precision == "auto" and torch.cuda.is_available():
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    elif precision == "auto":  # emulated bfloat16 is far slower than FP32
        precision = "bf16" if torch.cpu.get_capabilities().get("avx512_bf16") else "no"
    return {"no": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]


def make_optimiser(network: Network, how: Optimiser) -> torch.optim.Optimizer:
    name = "momentum" if how.name == "sgd" else how.name  # timm's "sgd" is Nesterov's
    if how.head_lr == 1:
        return create_optimizer_v2(network, name, how.lr, how.weight_decay, how.momentum)
    groups = [
        group | {"lr_scale": 1 if part == "trunk" else how.head_lr}  # timm's schedules apply it
        for part, module in network.named_children()
        for group in param_groups_weight_decay(module, how.weight_decay)
    ]
    return create_optimizer_v2(groups, name, how.lr, momentum=how.momentum)


def make_schedule(optimiser: torch.optim.Optimizer, how: Optimiser, per_epoch: int, total: int) -> Any:
    """timm's schedules are functions of the step, so there is nothing to store."""
    warmup = min(round(how.warmup_epochs * per_epoch), total - 1)
    shared: dict[str, Any] = {"warmup_t": warmup, "warmup_lr_init": how.lr / max(warmup, 1), "t_in_epochs": False}
    if how.schedule == "step":
        return StepLRScheduler(optimiser, how.step_epochs * per_epoch, 0.1, warmup_prefix=False, **shared)
    return CosineLRScheduler(optimiser, total - warmup, warmup_prefix=True, **shared)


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
    unreadable: Sequence[Still] = (),
) -> Network:
    """The last epoch's model or, given `validate`, the best. Continues from `folder`'s checkpoint.

    `unreadable` are the real examples for a model's gate.
    """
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
    mentor = load_mentor(recipe.teacher, recipe.preparation) if recipe.teacher and not resumed else None
    if recipe.start and not resumed:
        started = fit(recipe.start, stills, folder / "start", accelerator, None, workers, unreadable).state_dict()
    torch.manual_seed(recipe.seed)
    own_weights: dict[str, Any] = {"pretrained": False} if resumed or started else {}
    network = build(**recipe.model | own_weights)
    if started:
        network.load_state_dict(started)
    network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    device, dtype = accelerator.device.type, dtype_of(recipe.precision)
    autocast = partial(torch.autocast, device, dtype, enabled=dtype != torch.float32)
    if device == "cpu" and dtype == torch.bfloat16:
        keep_slow_layers_in_fp32(network)
    average = AveragedModel(network, avg_fn=partial(_blend, how.average), use_buffers=True) if how.average else None
    kept: Any = average.module if average else network
    model, optimiser = accelerator.prepare(network), make_optimiser(network, how)
    scaler = torch.GradScaler(device, enabled=dtype == torch.float16)
    per_epoch = max(1, len(stills) // recipe.batch)
    total = min(recipe.epochs * per_epoch, recipe.max_steps or 2**62)
    schedule = make_schedule(optimiser, how, per_epoch, total)
    parts = {"network": network, "average": average, "optimiser": optimiser, "scaler": scaler}
    state: dict[str, Any] = {"format_version": 1, "step": 0, "best_score": -math.inf, "best": None}
    if resumed:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for key, part in parts.items():
            if part is not None and state.get(key):
                part.load_state_dict(state.pop(key))

    steps = range(state["step"], total)

    gate_examples = unreadable if recipe.model.get("gate") else None
    if recipe.teacher:
        graded = range(min(total, recipe.teacher.epochs * per_epoch))
        drawn = list(draws(recipe, stills, graded, per_epoch, slice(None)))
        views = batches_of(as_taught(recipe), stills, gate_examples, drawn, workers)
        with autocast():
            lessons = lessons_at(folder, transformer, mentor or (network if started else None), views, accelerator)
    own_draws = draws(recipe, stills, steps, per_epoch, slice(rank, None, world))
    loader = batches_of(recipe, stills, gate_examples, own_draws, workers)
    labels = soft_targets(torch.tensor([still.grade for still in stills]))
    counts = len(stills) * torch.from_numpy(draw_weights(recipe, stills)).to(labels) @ labels
    score = criterion(recipe.loss, counts)
    weights = {str(output): weight for output, weight in recipe.loss.weights.items()}
    bar = tqdm(desc=folder.name, total=total, initial=steps.start, disable=None if rank == 0 else True)
    saved_at, losses = time.monotonic(), []
    model.train()
    for step, batch in zip(steps, loader, strict=True):
        torch.manual_seed(int(np.random.SeedSequence([recipe.seed, step, rank]).generate_state(1)[0]))
        schedule.step_update(step)
        if recipe.teacher:
            labels = soft_targets(batch["grade"]).float()
            batch["targets"] = labels.lerp(lessons[step % len(lessons)], recipe.teacher.share)
        for piece in range(recipe.accumulate):
            part_of = {
                key: value.chunk(recipe.accumulate)[piece].to(accelerator.device, non_blocking=True)
                for key, value in batch.items()
            }
            with autocast():
                outputs = model(normalise(part_of["frames"], network.mean, network.std))
            loss = total_loss(outputs, part_of, score, weights)
            scaler.scale(loss / recipe.accumulate).backward()
            losses.append(loss.detach())
        if how.clip:
            scaler.unscale_(optimiser)
            torch.nn.utils.clip_grad_norm_(network.parameters(), how.clip)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        if average:
            average.update_parameters(network)
        bar.update()

        epoch_ends = (step + 1) % per_epoch == 0 or step + 1 == total
        saves = epoch_ends or time.monotonic() - saved_at > CHECKPOINT_EVERY_S
        # Reading a loss waits for the GPU, so it is done only now and then, and before any weights are saved.
        if (saves or step % 50 == 0) and not scaler.is_enabled() and not losses[-1].isfinite():
            raise GraderError(f"the loss is {losses[-1].item()} at step {step}; lower optimiser.lr")
        if epoch_ends and rank == 0:
            line = f"{folder.name}: epoch {step // per_epoch + 1}, loss {torch.stack(losses).mean():.3f}"
            if validate:
                qwk = validate(kept)
                model.train()
                line += f", validation QWK {qwk:.3f}"
                if qwk > state["best_score"]:
                    state.update(best_score=qwk, best={key: value.clone() for key, value in kept.state_dict().items()})
            bar.write(line, sys.stderr)
        if epoch_ends:
            losses.clear()
        if rank == 0 and saves:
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
        _move_towards(kept, fit(earlier, stills, place, accelerator, None, workers, unreadable), recipe.anchor)
    return kept.eval()
