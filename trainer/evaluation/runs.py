"""A training run's folder, opened for its figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from streamer import migrations
from streamer.errors import GraderError
from streamer.files import read_json
from trainer.recipes.schema import Recipe

from .folds import evaluate
from .page import write_results

ABOUT = "run.json"


def about_run(out: Path) -> dict[str, Any]:
    """The streamer's results have a file of the same name."""
    if not (out / ABOUT).is_file() or "recipe" not in (about := read_json(out / ABOUT)):
        raise GraderError(f"{out}: not a training run (it has no {ABOUT} with a recipe)")
    return migrations.training_run(about)


def report(out: Path, only: Sequence[int] | None = None, to: Path | None = None) -> dict[str, Any]:
    about = about_run(out)
    results, probabilities = evaluate(out, Recipe(**about["recipe"]), only)
    write_results(to or out, results, probabilities, about)
    return results
