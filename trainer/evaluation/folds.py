"""A run's figures, from its folds' saved predictions; and one run against another."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from streamer.errors import GraderError
from trainer.recipes.schema import Recipe

from .calibrate import balance_weights, calibrated, fit_temperature
from .metrics import figures, is_whole, number, over_folds, qwk, wilcoxon_p
from .predictions import CLEAN, Predictions, summarise

VALIDATION, TEST = "validation.json", "test.json"


def load_folds(run: Path, name: str = VALIDATION) -> dict[int, Predictions]:
    paths = {int(path.parent.name[5:]): path for path in run.glob(f"fold_*/{name}")}
    return {k: Predictions.load(paths[k]) for k in sorted(paths)}


def reported_folds(run: Path, only: Collection[int] | None = None) -> tuple[str, dict[int, Predictions]]:
    """The test set's predictions where there is one, because validation may have chosen the epoch."""
    for name in (TEST, VALIDATION):
        if folds := load_folds(run, name):
            chosen = {k: fold for k, fold in folds.items() if not only or k in only}
            if missing := ", ".join(str(k) for k in only or () if k not in folds):
                fault = f"{run}: it has no finished fold {missing}, only {', '.join(map(str, folds))}"
                if not chosen:
                    raise GraderError(fault)
                print(f"{fault}. The figures are of the rest.", file=sys.stderr)
            return name.removesuffix(".json"), chosen
    raise GraderError(f"{run}: no finished fold of a training run")


def calibration_of(folds: Collection[Predictions], recipe: Recipe) -> dict[str, Any]:
    """On clean and shifted stills alike, since the model will meet both."""
    joined = Predictions.joined(list(folds))
    grades = np.tile(joined.grades, len(joined.logits))
    weights = balance_weights(grades.tolist(), recipe.balance)
    temperature = fit_temperature(np.concatenate(list(joined.logits.values())), grades, weights)
    return {"temperature": temperature, "bias": list(recipe.logit_bias)}


def evaluate(run: Path, recipe: Recipe, only: Collection[int] | None = None) -> tuple[dict[str, Any], Predictions]:
    """The figures, and the calibrated probabilities (in `logits`) that they rest on.

    A validation fold is calibrated on the other folds; a run with only one has uncalibrated figures.
    """
    part, folds = reported_folds(run, only)
    validation = load_folds(run)
    for k, fold in folds.items():
        others = [other for j, other in validation.items() if j != k or part == "test"]
        calibration = calibration_of(others, recipe) if others else {"temperature": 1.0, "bias": recipe.logit_bias}
        fold.logits = {view: calibrated(logits, calibration) for view, logits in fold.logits.items()}
    per_fold = {str(k): figures(fold.grades, fold.logits[CLEAN]) for k, fold in folds.items()}
    pooled = Predictions.joined(list(folds.values()))
    return {
        "part": part,
        "calibrated": part == "test" or len(validation) > 1,
        "folds": per_fold,
        "over_folds": over_folds(list(per_fold.values())),
        **summarise(pooled),
    }, pooled


def compare(first: Path, second: Path) -> dict[str, Any]:
    """Wilcoxon signed-rank tests: over folds, as the CoAtNet paper does, and over patients, which one fold allows."""
    runs = [reported_folds(run)[1] for run in (first, second)]
    shared = sorted(runs[0].keys() & runs[1].keys())
    if not shared or any(runs[0][k].files != runs[1][k].files for k in shared):
        raise GraderError(f"{first} and {second} were not evaluated on the same stills")
    kappas = [[qwk(run[k].grades, run[k].logits[CLEAN].argmax(1)) for k in shared] for run in runs]
    errors = []
    for run in runs:
        joined = Predictions.joined([run[k] for k in shared])
        whole = is_whole(joined.grades)
        members = np.unique(np.array(joined.groups)[whole], return_inverse=True)[1]
        errors.append(
            np.bincount(members, np.abs(joined.logits[CLEAN].argmax(1) - joined.grades)[whole]) / np.bincount(members)
        )
    return {
        "folds": shared,
        "mean_qwk": [number(np.mean(values)) for values in kappas],
        "p_over_folds": number(wilcoxon_p(*kappas)) if len(shared) > 1 else None,
        "patients_or_stills": len(errors[0]),
        "mean_absolute_error": [number(values.mean()) for values in errors],
        "p_over_patients_or_stills": wilcoxon_p(*errors),
    }
