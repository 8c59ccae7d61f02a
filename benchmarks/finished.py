"""A finished training run's fold models, each with the stills that it hasn't seen."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from streamer.pixels import Pixels
from trainer.data.folds import make_folds
from trainer.data.layouts import Still, load_data
from trainer.evaluation.calibrate import calibrated
from trainer.evaluation.folds import calibration_of, load_folds
from trainer.evaluation.predict import infer
from trainer.recipes.schema import Recipe
from trainer.training.loop import fit, make_accelerator
from trainer.training.run import about_run

ByFold = dict[int, list[Still]]
Look = Callable[[Pixels], Pixels]


class FinishedRun:
    def __init__(self, folder: Path, data: Path) -> None:
        self.recipe, finished = Recipe(**about_run(folder)["recipe"]), load_folds(folder)
        self._folder, self._folds = folder, make_folds(load_data(data), self.recipe.folds, self.recipe.seed)
        self._calibration = calibration_of(finished.values(), self.recipe)
        self.held_out: ByFold = {k: self._folds[k].validation for k in finished}

    def grader(self, before_last_phase: bool = False) -> Callable[[ByFold, Look], np.ndarray]:
        """What gives stills their probabilities under a look, each by its fold's model and the run's calibration."""
        recipe, accelerator = self.recipe, make_accelerator(self.recipe.precision)
        phase, place = (recipe.start, "start") if before_last_phase and recipe.start else (recipe, "")
        networks = {
            k: fit(phase, self._folds[k].train, self._folder / f"fold_{k}" / place, accelerator) for k in self.held_out
        }

        def grade(stills: ByFold, look: Look) -> np.ndarray:
            logits = [infer(networks[k], own, recipe.served, look)[0] for k, own in stills.items()]
            return calibrated(np.concatenate(logits), self._calibration)

        return grade
