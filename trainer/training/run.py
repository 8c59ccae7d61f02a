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

from streamer import migrations
from streamer.errors import GraderError
from streamer.files import write_json
from streamer.grades import GRADES
from streamer.model.bundle import Bundle
from streamer.model.preparation import Preparation
from streamer.procedure.rule import FittedRule
from trainer.augment.degrade import SHIFTS
from trainer.data.folds import make_folds
from trainer.data.stills import Data, Fold, Still, check_readable, evenly, partition
from trainer.evaluation import cautions
from trainer.evaluation.calibrate import calibrated
from trainer.evaluation.folds import TEST, VALIDATION, calibration_of, load_folds
from trainer.evaluation.levels import fit_rule, procedures_to_fit
from trainer.evaluation.metrics import qwk
from trainer.evaluation.predictions import CLEAN, Predictions
from trainer.evaluation.runs import ABOUT, about_run, report
from trainer.models.base import Network
from trainer.models.familiarity import Familiarity
from trainer.models.weights import save_bundle
from trainer.recipes.schema import Recipe

from .loop import fit, make_accelerator
from .predict import infer, predictions_of


def train(
    recipe: Recipe, data: Data, out: Path, only: Sequence[int] | None = None, workers: int = 0, bundle: bool = True
) -> Bundle | None:
    """Train the folds that aren't finished. The main process returns the bundle."""
    folds = make_folds(data, recipe.folds, recipe.seed)
    if unknown := [k for k in only or () if k not in folds]:
        raise GraderError(f"there is no fold {unknown[0]}; the folds are {', '.join(map(str, folds))}")
    accelerator = make_accelerator()
    check_readable(data.stills + data.test + (data.unreadable if recipe.model.get("gate") else []))
    with accelerator.main_process_first():
        about = _claim(out, recipe, data, folds)
    if caution := cautions.of_training(data.stills):  # before hours are spent
        accelerator.print(f"{caution} Its reports will ask for a reader.", file=sys.stderr)

    def fit_fold(k: int) -> Network:
        # Without a test set the validation fold is what is reported, so it must not choose the epoch.
        chooses = recipe.keep == "best" and bool(data.test)
        validate = partial(_score, stills=folds[k].validation, recipe=recipe) if chooses else None
        return fit(recipe, folds[k].train, out / f"fold_{k}", accelerator, validate, workers, _unreadable(data, k))

    for k in [k for k in only or folds if not (out / f"fold_{k}" / VALIDATION).exists()]:
        network = fit_fold(k)
        for name, stills in (
            (TEST, data.test),
            (VALIDATION, folds[k].validation),
        ):  # the last marks the fold as finished
            if stills and accelerator.is_main_process:
                predictions_of(network, stills, recipe.preparation, recipe.shifts).save(out / f"fold_{k}" / name)
        accelerator.wait_for_everyone()
    results = report(out) if accelerator.is_main_process else {}
    if not bundle:
        return None
    validation = load_folds(out)
    if recipe.refit:
        network, stills = (
            fit(recipe, data.stills, out / "all", accelerator, None, workers, data.unreadable),
            data.stills,
        )
    else:
        scores = {k: np.nan_to_num(qwk(fold.grades, fold.logits[CLEAN].argmax(1))) for k, fold in validation.items()}
        k = max(scores, key=scores.__getitem__) if data.test else min(scores)
        network, stills = fit_fold(k), folds[k].train
    return _bundle(out, recipe, network, stills, about, results) if accelerator.is_main_process else None


def as_stored(out: Path, data: Data) -> tuple[Recipe, Data] | None:
    """The recipe and the data with which a run of format 1 goes on. Recipes have changed since."""
    if not _has_begun(out) or (about := about_run(out))["format_version"] != 1:
        return None
    stills = [still for still in data.stills if migrations.is_in_training_data_1(still.kind, still.path.parent.name)]
    if stills != data.stills:
        data = replace(data, stills=stills, folds=partition(stills))
    return Recipe(**about["recipe"]), data


def _has_begun(out: Path) -> bool:
    """A start that failed before its first checkpoint leaves nothing to continue."""
    return (out / ABOUT).exists() and any(any(out.rglob(name)) for name in ("checkpoint.pt", VALIDATION))


def _unreadable(data: Data, held_out: int) -> list[Still]:
    return [still for still in data.unreadable if still.fold != held_out]


def _score(network: Network, stills: list[Still], recipe: Recipe) -> float:
    predicted = infer(network, stills, recipe.preparation)[0].argmax(1)
    return float(np.nan_to_num(qwk(np.array([still.grade for still in stills]), predicted)))


def _claim(out: Path, recipe: Recipe, data: Data, folds: dict[int, Fold]) -> dict[str, Any]:
    """Record what `out` is a run of, or check that it is this one, before anything in it is continued."""
    listing = [
        [(s.path.name, s.grade) for s in part] for fold in folds.values() for part in (fold.train, fold.validation)
    ]
    about = {
        "format_version": 2,
        "model": recipe.model["name"],
        "data": f"{len(data.stills)} stills of {data.name}",
        "note": data.note,
        "data_id": hashlib.sha256(repr(listing).encode()).hexdigest()[:12],
        "recipe": recipe.model_dump(mode="json"),
    }
    before = about_run(out) if (out / ABOUT).exists() else {}
    if not _has_begun(out):
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / ABOUT, about)
        return about
    if migrations.has_other_order(before, data.name):
        before["data_id"] = about["data_id"]
    if before.get("data_id") != about["data_id"] or Recipe(**before["recipe"]) != recipe:
        raise GraderError(f"{out}: it holds a run with another recipe or other data; choose another --out")
    return about


def familiarity_of(network: Network, stills: Sequence[Still], preparation: Preparation) -> Familiarity:
    """On as many stills of each grade. In a sample that is mostly healthy, severe disease is unfamiliar."""
    sample = [each for grade in GRADES for each in evenly([s for s in stills if int(s.grade) == grade], 250)]
    views = [None, SHIFTS["soft, pale video"], SHIFTS["motion blur"]]  # video of familiar disease is familiar
    pooled = np.stack([infer(network, sample, preparation, view)[1] for view in views], 1)
    return Familiarity.fit(torch.from_numpy(pooled))


def _bundle(
    out: Path, recipe: Recipe, network: Network, stills: list[Still], about: dict[str, Any], results: dict[str, Any]
) -> Bundle:
    folds = load_folds(out).values()
    calibration, held_out = calibration_of(folds, recipe), Predictions.joined(list(folds))
    views = np.stack([calibrated(logits, calibration) for logits in held_out.logits.values()], 1)
    return save_bundle(
        out / "bundle",
        network,
        familiarity_of(network, stills, recipe.preparation),
        recipe.model,
        recipe.preparation,
        name=out.resolve().name,
        calibration=calibration,
        rule=fit_rule(procedures_to_fit(views, held_out.grades), FittedRule()),
        training={key: about[key] for key in ("data", "note", "recipe")} | {"caution": cautions.of_training(stills)},
        figures={"part": results["part"], "folds": list(results["folds"]), "over_folds": results["over_folds"]},
    )
