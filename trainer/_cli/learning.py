"""The commands that need the networks themselves."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import torch
from accelerate import PartialState

from streamer.errors import GraderError
from streamer.files import read_json, write_json
from streamer.machine import cores
from streamer.model.bundle import Bundle
from streamer.model.loaded import Model
from trainer.adapt import site as adaptation
from trainer.data.layouts import load_data
from trainer.data.published import read_photographs
from trainer.data.stills import Data, Still, evenly
from trainer.evaluation import cautions
from trainer.evaluation import explain as explanation
from trainer.evaluation import folds as evaluation
from trainer.evaluation.bundle import gate_figures, look_at, pictures_of
from trainer.evaluation.metrics import figures, over_folds
from trainer.evaluation.predictions import CLEAN
from trainer.recipes.schema import Recipe, load_recipe
from trainer.training import run

from .figures import show, table

_MOST_GATED = 1000


def train(arguments: Namespace) -> None:
    recipe, data = _recipe_and_data(arguments, arguments.out, _data(arguments))
    bundle = run.train(recipe, data, arguments.out, arguments.folds, _workers(arguments), arguments.bundle)
    if PartialState().is_main_process:
        show(read_json(arguments.out / "metrics.json"))
        print(f"{data.note}\nWrote {arguments.out / 'report.html'}".strip())
    PartialState().destroy_process_group()
    if bundle:
        _export(bundle, data.stills)
        model, sample = Model(bundle, "onnx"), evenly(data.stills, _MOST_GATED)
        for caution in cautions.of_gate(gate_figures(sample, look_at(model, pictures_of(model, sample)).states)):
            print(caution)


def sweep(arguments: Namespace) -> None:
    """Alpha is chosen on the validation folds, never on a test set."""
    data, rows = _data(arguments), []
    recipes = {  # all at once, so that a wrong alpha shows before any training
        alpha: _recipe_and_data(
            arguments, arguments.out / f"alpha_{alpha:g}", data, "loss.name=cdw_ce", f"loss.alpha={alpha}"
        )
        for alpha in arguments.alphas
    }
    for alpha, (recipe, data) in recipes.items():
        out = arguments.out / f"alpha_{alpha:g}"
        run.train(recipe, data, out, arguments.folds, _workers(arguments), bundle=False)
        folds = [figures(fold.grades, fold.logits[CLEAN]) for fold in evaluation.load_folds(out).values()]
        found = over_folds(folds)
        rows.append(
            {
                "alpha": f"{alpha:g}",
                "qwk": found["qwk"]["mean"],
                "sd": found["qwk"]["sd"],
                "accuracy": found["accuracy"]["mean"],
            }
        )
    if PartialState().is_main_process:
        best = max(rows, key=lambda row: float(row["qwk"] or 0))["alpha"]
        write_json(arguments.out / "sweep.json", {"validation": rows, "best_alpha": float(str(best))})
        table(rows)
        print(f"Best on validation: alpha {best}. Having chosen it, that figure is optimistic.")


def adapt(arguments: Namespace) -> None:
    data = load_data(arguments.data, videos=True, needs_patients=True)
    for video in data.strays:
        print(f"Left out {video}: not inside a folder named for a grade")
    bundle, results = adaptation.adapt(Bundle.load(arguments.model), data, arguments.out)
    print(f"Fitted on {results['fitted_on']} files, and left out {results['unreadable'] + len(data.strays)}.")
    print("With each quarter of the patients held out in turn:")
    for kind in results["before"]:
        table([{kind: when, **results[when][kind]} for when in ("before", "after")])
    print(*adaptation.advice(results), sep="\n")
    _export(bundle, data.stills)


def explain(arguments: Namespace) -> None:
    model = Model(arguments.model)
    for image, name in zip(arguments.images, explanation.names_for(arguments.images), strict=True):
        print(f"{image}:")
        for path in explanation.explain(model, image, arguments.out, arguments.grade, name):
            print(f"Wrote {path}")


def _workers(arguments: Namespace) -> int:
    return (
        min(32, max(cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 1)) * torch.cuda.is_available()
        if arguments.workers is None
        else max(arguments.workers, 0)
    )


def _export(bundle: Bundle, stills: Sequence[Still]) -> None:
    """So that one command gives a bundle that the streamer runs. Nothing else in `trainer` knows of `export`."""
    from export.frames import real_frames
    from export.targets import export_onnx

    export_onnx(bundle, real_frames([each.path for each in stills], bundle.preparation))
    if caution := bundle.training.get("caution"):
        print(caution)
    print(f"Use it with: python -m streamer VIDEO --model {bundle.folder}")


def _data(arguments: Namespace) -> Data:
    data = load_data(arguments.data, arguments.fold_lists, needs_patients=True)
    if arguments.photographs:
        data.unreadable += read_photographs(arguments.photographs)
    return data


def _recipe_and_data(arguments: Namespace, out: Path, data: Data, *changes: str) -> tuple[Recipe, Data]:
    if stored := run.as_stored(out, data):
        print(f"{out} holds a run of an earlier release, which goes on with the recipe that it stored.")
        return stored
    recipe = load_recipe(
        arguments.recipe, [*arguments.set, *changes, *(["model.gate=true"] if arguments.photographs else [])]
    )
    if recipe.model.get("gate") and not arguments.photographs:
        raise GraderError("a model with a gate needs --photographs, or it would let a room pass for the bowel")
    return recipe, data
