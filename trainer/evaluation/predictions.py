"""A model's logits or probabilities for stills, and the file that keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from streamer.files import read_json, write_json
from trainer.data.stills import Still

from .metrics import figures, intervals, number

CLEAN = "clean"


@dataclass
class Predictions:
    files: list[str]
    grades: np.ndarray
    groups: list[str]  # the patient, or the file where there is no id
    logits: dict[str, np.ndarray]  # by shift

    @classmethod
    def named(cls, stills: Sequence[Still], logits: dict[str, np.ndarray]) -> "Predictions":
        files = [f"{still.path.parent.name}/{still.path.name}" for still in stills]
        return cls(
            files,
            np.array([still.grade for still in stills]),
            [still.patient or file for still, file in zip(stills, files, strict=True)],
            logits,
        )

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(
            [file for part in parts for file in part.files],
            np.concatenate([part.grades for part in parts]),
            [group for part in parts for group in part.groups],
            {name: np.concatenate([part.logits[name] for part in parts]) for name in parts[0].logits},
        )

    @classmethod
    def load(cls, path: Path) -> "Predictions":
        saved = read_json(path)
        logits = {name: np.array(values) for name, values in saved["logits"].items()}
        return cls(saved["files"], np.array(saved["grades"]), saved["groups"], logits)

    def save(self, path: Path) -> None:
        logits = {name: values.astype(float).round(4).tolist() for name, values in self.logits.items()}
        write_json(path, {"files": self.files, "grades": self.grades.tolist(), "groups": self.groups, "logits": logits})


def summarise(probabilities: Predictions) -> dict[str, Any]:
    grades, healthy = probabilities.grades, probabilities.grades == 0
    shifts = {}
    for view, values in probabilities.logits.items():
        found = figures(grades, values)
        overgraded = number((values[healthy].argmax(1) >= 2).mean()) if healthy.any() else None
        shifts[view] = {key: found[key] for key in ("qwk", "qwk_1_to_3", "ece")} | {"mes_0_graded_2_or_3": overgraded}
    return {
        "pooled": figures(grades, probabilities.logits[CLEAN]),
        "intervals_95": intervals(grades, probabilities.logits[CLEAN].argmax(1), probabilities.groups),
        "shifts": shifts,
    }
