"""The commands that measure. They need no torch."""

import json
from argparse import Namespace
from typing import Any

import numpy as np
from tabulate import tabulate

from streamer.model.bundle import MANIFEST, Bundle
from streamer.model.loaded import Model
from streamer.procedure.rule import FittedRule
from trainer.augment.degrade import SHIFTS
from trainer.data.layouts import load_data
from trainer.data.stills import check_readable
from trainer.evaluation import cautions, folds, runs
from trainer.evaluation import simulate as simulation
from trainer.evaluation.bundle import evaluate_bundle
from trainer.evaluation.metrics import HEADLINE, SHIFTED
from trainer.evaluation.page import write_results
from trainer.recipes.schema import Recipe


def evaluate(arguments: Namespace) -> None:
    data = load_data(arguments.data)
    check_readable(stills := data.test or data.stills)
    model = Model(arguments.model, frames=len(stills) * (1 + len(SHIFTS)))
    measured, found = evaluate_bundle(model, stills)
    results = {"part": "test" if data.test else "given", **measured}
    note = f"{data.note} Stills that the model was trained on say nothing about it."
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_results(arguments.out, results, found, {"model": model.bundle.name, "data": data.name, "note": note})
    show(results)
    print(f"{note.strip()}\nWrote {arguments.out / 'report.html'}")


def report(arguments: Namespace) -> None:
    arguments.out.mkdir(parents=True, exist_ok=True)
    show(runs.report(arguments.run, arguments.folds, arguments.out))


def compare(arguments: Namespace) -> None:
    print(json.dumps(folds.compare(*arguments.runs), indent=2))


def simulate(arguments: Namespace) -> None:
    recipe = Recipe(**runs.about_run(arguments.run)["recipe"])
    _, probabilities = folds.evaluate(arguments.run, recipe, arguments.folds)
    print("Simulated procedures: the share that each rule grades right, then how the sustained rule errs.")
    views = np.stack(list(probabilities.logits.values()), 1)
    bundled = arguments.run / "bundle"
    repeats, rule = (
        max(arguments.repeats, 1),
        Bundle.load(bundled).rule if (bundled / MANIFEST).exists() else FittedRule(),
    )
    for title, procedures in {
        "With views of 1 to 4 s:": simulation.simulate(views, probabilities.grades, repeats),
        "With lingering views:": simulation.simulate(views, probabilities.grades, repeats, lingering=True),
        f"With recurring errors, from {simulation.ALIKE} stills of each grade:": simulation.alike(
            views, probabilities.grades, repeats
        ),
    }.items():
        print(title)
        table(simulation.compare_rules(procedures, rule), digits=2)


def show(results: dict[str, Any]) -> None:
    print(f"On {results['pooled']['stills']} {results['part']} stills:")
    rows = []
    for key, label in HEADLINE.items():
        low, high = results["intervals_95"].get(key, (None, None))
        rows.append({"": label, "pooled": results["pooled"][key], "95% from": low, "to": high})
        if "readable" in results:
            rows[-1][f"the {results['readable']['stills']} that pass the gate"] = results["readable"][key]
    table(rows)
    if len(results["shifts"]) > 1:
        shifts = results["shifts"].items()
        table([{"": name, **{SHIFTED[key]: value for key, value in row.items()}} for name, row in shifts])
    for caution in cautions.of_figures(results):
        print(caution)


def table(rows: list[dict[str, Any]], digits: int = 3) -> None:
    print(tabulate(rows, "keys", "github", floatfmt=f".{digits}f"))
