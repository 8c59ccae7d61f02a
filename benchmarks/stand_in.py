"""python -m benchmarks.stand_in OUT DATA FOLD...

A small model that has seen nothing of the given folds, for benchmarks that report on them. The default model has seen
every fold. The bundle is written to OUT/bundle.
"""

import sys
from pathlib import Path

from export.targets import export_onnx
from trainer.data import load_data
from trainer.evaluate import calibration_of
from trainer.loop import fit, make_accelerator
from trainer.predict import Predictions
from trainer.recipe import load_recipe
from trainer.run import familiarity_of
from trainer.weights import save_bundle

EPOCHS = 8
CALIBRATES = 6  # one still in this many sets the temperature, and isn't trained on


def main(out: str, data: str, *unseen: str) -> None:
    recipe, folds = load_recipe("efficientnet", [f"epochs={EPOCHS}"]), load_data(Path(data)).folds
    stills = [still for k in sorted(folds.keys() - map(int, unseen)) for still in folds[k].validation]
    held = stills[::CALIBRATES]
    del stills[::CALIBRATES]
    network = fit(recipe, stills, Path(out), make_accelerator("no"))
    bundle = save_bundle(
        Path(out, "bundle"),
        network,
        familiarity_of(network, stills, recipe.preparation),
        recipe.model,
        recipe.preparation,
        calibration=calibration_of([Predictions.of(network, held, recipe.preparation, shifts=True)], recipe),
    )
    export_onnx(bundle, None, ("fp32",))


if __name__ == "__main__":
    main(*sys.argv[1:])
