"""python -m benchmarks.stand_in OUT DATA FOLD... [--uncluttered]

A small model that has seen nothing of the given folds, for benchmarks that report on them. The default model has seen
every fold. The bundle is written to OUT/bundle. With --uncluttered, it also gets that recipe's last phase.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

from export.targets import export_onnx
from trainer.data.layouts import Still, load_data
from trainer.evaluation.folds import calibration_of
from trainer.evaluation.predict import Predictions
from trainer.models.weights import save_bundle
from trainer.recipes.schema import load_recipe
from trainer.training.loop import fit, make_accelerator
from trainer.training.run import familiarity_of

EPOCHS = 8
CALIBRATES = 6  # one still in this many sets the temperature, and isn't trained on


def stills_in(data: str, folds: Iterable[str]) -> list[Still]:
    return load_data(Path(data)).in_folds(folds)


def main(out: str, data: str, *unseen: str, uncluttered: bool = False) -> None:
    recipe, whole = load_recipe("efficientnet", [f"epochs={EPOCHS}"]), load_data(Path(data))
    if uncluttered:
        recipe = load_recipe("uncluttered").model_copy(update={"start": recipe, "lean": recipe.lean})
    stills = whole.in_folds(sorted(whole.folds.keys() - map(int, unseen)))
    held = stills[::CALIBRATES]
    del stills[::CALIBRATES]
    network = fit(recipe, stills, Path(out), make_accelerator("no"))
    bundle = save_bundle(
        Path(out, "bundle"),
        network,
        familiarity_of(network, stills, recipe.served),
        recipe.model,
        recipe.served,
        calibration=calibration_of([Predictions.of(network, held, recipe.served, shifts=True)], recipe),
    )
    export_onnx(bundle, None, ("fp32",))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("out")
    parser.add_argument("data")
    parser.add_argument("unseen", nargs="*")
    parser.add_argument("--uncluttered", action="store_true")
    given = parser.parse_args()
    main(given.out, given.data, *given.unseen, uncluttered=given.uncluttered)
