"""One function for each command of `python -m trainer`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from tabulate import tabulate

from streamer.files import read_json, write_json
from streamer.model.backends import cores
from streamer.model.bundle import Bundle
from streamer.procedure.rule import Rule

from .adapt import site as adaptation
from .adapt.cases import is_video
from .data.layouts import Still, check_readable, evenly, load_data
from .evaluation import cautions
from .evaluation import explain as explanation
from .evaluation import folds as evaluation
from .evaluation import simulate as simulation
from .evaluation.bundle import evaluate_bundle, gate_figures, gate_states
from .evaluation.metrics import HEADLINE, SHIFTED, figures, over_folds
from .evaluation.page import write_results
from .evaluation.predict import CLEAN
from .recipes.schema import Recipe, load_recipe
from .scene_fit import ENOUGH_STILLS, add_scene_check
from .training import run

_MOST_GATED = 2000


def train(arguments: Namespace) -> None:
    recipe, data = load_recipe(arguments.recipe, arguments.set), load_data(arguments.data, arguments.fold_lists)
    bundle = run.train(recipe, data, arguments.out, arguments.folds, _workers(arguments), arguments.bundle)
    if PartialState().is_main_process:
        _show(read_json(arguments.out / "metrics.json"))
        print(f"{data.note}\nWrote {arguments.out / 'report.html'}".strip())
    PartialState().destroy_process_group()
    if bundle:
        sample = evenly(data.stills, _MOST_GATED)
        for caution in cautions.of_gate(gate_figures(sample, gate_states(sample, bundle.preparation))):
            print(caution)
        _export(bundle, data.stills)


def sweep(arguments: Namespace) -> None:
    """Alpha is chosen on the validation folds, never on a test set."""
    data, rows = load_data(arguments.data, arguments.fold_lists), []
    recipes = {  # all at once, so that a wrong alpha shows before any training
        alpha: load_recipe(arguments.recipe, [*arguments.set, "loss.name=cdw_ce", f"loss.alpha={alpha}"])
        for alpha in arguments.alphas
    }
    for alpha, recipe in recipes.items():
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
        _table(rows)
        print(f"Best on validation: alpha {best}. Having chosen it, that figure is optimistic.")


def adapt(arguments: Namespace) -> None:
    data = load_data(arguments.data, videos=True)
    for video in data.strays:
        print(f"Left out {video}: not inside a folder named for a grade")
    bundle, results = adaptation.adapt(Bundle.load(arguments.model), data, arguments.out)
    print(f"Fitted on {results['fitted_on']} files, and left out {results['unreadable'] + len(data.strays)}.")
    print("With each quarter of the patients held out in turn:")
    for kind in results["before"]:
        _table([{kind: when, **results[when][kind]} for when in ("before", "after")])
    print(*adaptation.advice(results), sep="\n")
    _export(bundle, [still for still in data.stills if not is_video(still)], [s for s in data.stills if is_video(s)])


def scenes(arguments: Namespace) -> None:
    data = load_data(arguments.data)
    bundle = add_scene_check(Bundle.load(arguments.model), data.stills, arguments.photographs, arguments.out)
    if len(data.stills) < ENOUGH_STILLS:
        print(
            f"A check from only {len(data.stills)} stills may take mucosa for a scene, most of all through another "
            f"scope. Give it {ENOUGH_STILLS} or more, of every grade."
        )
    _export(bundle, data.stills)


def evaluate(arguments: Namespace) -> None:
    bundle, data = Bundle.load(arguments.model), load_data(arguments.data)
    check_readable(stills := data.test or data.stills)
    measured, found = evaluate_bundle(bundle, stills)
    results = {"part": "test" if data.test else "given", **measured}
    note = f"{data.note} Stills that the model was trained on say nothing about it."
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_results(arguments.out, results, found, {"model": bundle.name, "data": data.name, "note": note})
    _show(results)
    print(f"{note.strip()}\nWrote {arguments.out / 'report.html'}")


def report(arguments: Namespace) -> None:
    arguments.out.mkdir(parents=True, exist_ok=True)
    _show(run.report(arguments.run, arguments.folds, arguments.out))


def compare(arguments: Namespace) -> None:
    print(json.dumps(evaluation.compare(*arguments.runs), indent=2))


def simulate(arguments: Namespace) -> None:
    recipe = Recipe(**run.about_run(arguments.run)["recipe"])
    _, probabilities = evaluation.evaluate(arguments.run, recipe, arguments.folds)
    print("Simulated procedures: the share that each rule grades right, then how the sustained rule errs.")
    views = np.stack(list(probabilities.logits.values()), 1)
    repeats, cases = max(arguments.repeats, 1), simulation.CASES | simulation.PATCHY
    for lingering in (False, True):
        if lingering:
            print("With lingering views:")
        procedures = simulation.simulate(views, probabilities.grades, repeats, lingering=lingering, cases=cases)
        _table(simulation.compare_rules(procedures, Rule()), digits=2)
    print(f"With recurring errors, from {simulation.ALIKE} stills of each grade:")
    _table(simulation.compare_rules(simulation.alike(views, probabilities.grades, repeats, cases), Rule()), digits=2)


def explain(arguments: Namespace) -> None:
    bundle = Bundle.load(arguments.model)
    for image, name in zip(arguments.images, explanation.names_for(arguments.images), strict=True):
        print(f"{image}:")
        for path in explanation.explain(bundle, image, arguments.out, arguments.grade, name):
            print(f"Wrote {path}")


def _workers(arguments: Namespace) -> int:
    return min(8, cores()) * torch.cuda.is_available() if arguments.workers is None else max(arguments.workers, 0)


def _export(bundle: Bundle, stills: Sequence[Still], videos: Sequence[Still] = ()) -> None:
    """So that one command gives a bundle that the streamer runs. Nothing else in `trainer` knows of `export`."""
    from export.frames import real_frames
    from export.targets import export_onnx

    export_onnx(bundle, real_frames([each.path for each in (*stills, *videos)], bundle.preparation))
    if caution := bundle.training.get("caution"):
        print(caution)
    print(f"Use it with: python -m streamer VIDEO --model {bundle.folder}")


def _show(results: dict[str, Any]) -> None:
    print(f"On {results['pooled']['stills']} {results['part']} stills:")
    rows = []
    for key, label in HEADLINE.items():
        low, high = results["intervals_95"].get(key, (None, None))
        rows.append({"": label, "pooled": results["pooled"][key], "95% from": low, "to": high})
        if "readable" in results:
            rows[-1][f"the {results['readable']['stills']} that pass the gate"] = results["readable"][key]
    _table(rows)
    if len(results["shifts"]) > 1:
        shifts = results["shifts"].items()
        _table([{"": name, **{SHIFTED[key]: value for key, value in row.items()}} for name, row in shifts])
    for caution in cautions.of_figures(results):
        print(caution)


def _table(rows: list[dict[str, Any]], digits: int = 3) -> None:
    print(tabulate(rows, "keys", "github", floatfmt=f".{digits}f"))
