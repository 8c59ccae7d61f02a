"""A whole training run: the folds, their evaluation, and the bundle."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from streamer.errors import GraderError
from streamer.files import read_json, write_json
from streamer.gate import NO_CAST
from streamer.model.bundle import Bundle
from streamer.model.preparation import Preparation
from trainer.augment.degrade import SHIFTS
from trainer.augment.views import cached_picture
from trainer.cast import MOST_STILLS, fit_cast
from trainer.data.folds import make_folds
from trainer.data.layouts import Data, Fold, Still, check_readable, evenly
from trainer.evaluation import cautions
from trainer.evaluation.folds import TEST, VALIDATION, calibration_of, evaluate, load_folds
from trainer.evaluation.metrics import qwk
from trainer.evaluation.page import write_results
from trainer.evaluation.predict import CLEAN, Predictions, infer
from trainer.models.base import Network
from trainer.models.familiarity import Familiarity
from trainer.models.weights import save_bundle
from trainer.recipes.schema import Recipe
from trainer.scene_check import means_in

from .loop import fit, make_accelerator

ABOUT = "run.json"


def train(
    recipe: Recipe, data: Data, out: Path, only: Sequence[int] | None = None, workers: int = 0, bundle: bool = True
) -> Bundle | None:
    """Train the folds that aren't finished. The main process returns the bundle."""
    folds = make_folds(data, recipe.folds, recipe.seed)
    if unknown := [k for k in only or () if k not in folds]:
        raise GraderError(f"there is no fold {unknown[0]}; the folds are {', '.join(map(str, folds))}")
    accelerator = make_accelerator(recipe.precision)
    check_readable(data.stills + data.test)
    with accelerator.main_process_first():
        about = _claim(out, recipe, data, folds)
    if caution := cautions.of_training(data.stills):  # before hours are spent
        accelerator.print(f"{caution} Its reports will ask for a reader.", file=sys.stderr)

    def fit_fold(k: int) -> Network:
        # Without a test set the validation fold is what is reported, so it must not choose the epoch.
        chooses = recipe.keep == "best" and bool(data.test)
        validate = partial(_score, stills=folds[k].validation, recipe=recipe) if chooses else None
        return fit(recipe, folds[k].train, out / f"fold_{k}", accelerator, validate, workers)

    for k in [k for k in only or folds if not (out / f"fold_{k}" / VALIDATION).exists()]:
        network = fit_fold(k)
        for name, stills in (
            (TEST, data.test),
            (VALIDATION, folds[k].validation),
        ):  # the last marks the fold as finished
            if stills and accelerator.is_main_process:
                Predictions.of(network, stills, recipe.served, recipe.shifts).save(out / f"fold_{k}" / name)
        accelerator.wait_for_everyone()
    results = report(out) if accelerator.is_main_process else {}
    if not bundle:
        return None
    validation = load_folds(out)
    if recipe.refit:
        network, stills = fit(recipe, data.stills, out / "all", accelerator, None, workers), data.stills
    else:
        scores = {k: np.nan_to_num(qwk(fold.grades, fold.logits[CLEAN].argmax(1))) for k, fold in validation.items()}
        k = max(scores, key=scores.__getitem__) if data.test else min(scores)
        network, stills = fit_fold(k), folds[k].train
    return _bundle(out, recipe, network, stills, about, results) if accelerator.is_main_process else None


def about_run(out: Path) -> dict[str, Any]:
    """The streamer's results have a file of the same name."""
    if not (out / ABOUT).is_file() or "recipe" not in (about := read_json(out / ABOUT)):
        raise GraderError(f"{out}: not a training run (it has no {ABOUT} with a recipe)")
    return dict(about)


def report(out: Path, only: Sequence[int] | None = None, to: Path | None = None) -> dict[str, Any]:
    about = about_run(out)
    results, probabilities = evaluate(out, Recipe(**about["recipe"]), only)
    write_results(to or out, results, probabilities, about)
    return results


def _score(network: Network, stills: list[Still], recipe: Recipe) -> float:
    predicted = infer(network, stills, recipe.served)[0].argmax(1)
    return float(np.nan_to_num(qwk(np.array([still.grade for still in stills]), predicted)))


def _claim(out: Path, recipe: Recipe, data: Data, folds: dict[int, Fold]) -> dict[str, Any]:
    """Record what `out` is a run of, or check that it is this one, before anything in it is continued."""
    listing = [
        [(s.path.name, s.grade) for s in part] for fold in folds.values() for part in (fold.train, fold.validation)
    ]
    about = {
        "model": recipe.model["name"],
        "data": f"{len(data.stills)} stills of {data.name}",
        "note": data.note,
        "data_id": hashlib.sha256(repr(listing).encode()).hexdigest()[:12],
        "recipe": recipe.model_dump(mode="json"),
    }
    if not (out / ABOUT).exists():
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / ABOUT, about)
        return about
    before = read_json(out / ABOUT)
    if before.get("data_id") != about["data_id"] or Recipe(**before["recipe"]) != recipe:
        raise GraderError(f"{out}: it holds a run with another recipe or other data; choose another --out")
    return about


def familiarity_of(network: Network, stills: Sequence[Still], preparation: Preparation) -> Familiarity:
    sample = stills[:: 1 + len(stills) // 2000]
    views = [None, SHIFTS["soft, pale video"]]  # video of familiar disease is familiar
    pooled = np.stack([means_in(infer(network, sample, preparation, view)[1]) for view in views], 1)
    return Familiarity.fit(torch.from_numpy(pooled))


def _bundle(
    out: Path, recipe: Recipe, network: Network, stills: list[Still], about: dict[str, Any], results: dict[str, Any]
) -> Bundle:
    preparation = recipe.served
    pictures = ([cached_picture(still.path, preparation.picture_size)] for still in evenly(stills, MOST_STILLS))
    if preparation.gate_gains == NO_CAST and (cast := fit_cast(pictures)):
        preparation = replace(preparation, gate_gains=cast.gains)
    return save_bundle(
        out / "bundle",
        network,
        familiarity_of(network, stills, recipe.served),
        recipe.model,
        preparation,
        name=out.resolve().name,
        calibration=calibration_of(load_folds(out).values(), recipe),
        training={key: about[key] for key in ("data", "note", "recipe")} | {"caution": cautions.of_training(stills)},
        figures={"part": results["part"], "folds": list(results["folds"]), "over_folds": results["over_folds"]},
    )
