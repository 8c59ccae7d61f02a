"""A model's logits for stills, and the file that keeps them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from streamer.files import read_json, write_json
from streamer.model.preparation import Preparation
from streamer.pixels import Pixels
from trainer.augment.degrade import SHIFTS
from trainer.augment.views import Prepared
from trainer.data.layouts import Still
from trainer.models.base import Network, normalise
from trainer.scene_check import moments_of

CLEAN = "clean"


@torch.no_grad()
def infer(
    network: Network, stills: Sequence[Still], preparation: Preparation, shift: Callable[[Pixels], Pixels] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Logits, and the features' moments, in FP32."""
    device = next(network.eval().parameters()).device
    logits, moments = [], []
    for frames in DataLoader(Prepared(stills, preparation, shift), 8 if device.type == "cpu" else 64):
        features = network.features(normalise(frames.to(device), network.mean, network.std))
        logits.append(network.head(features).cpu())
        moments.append(moments_of(network.as_map(features)).cpu())
    return torch.cat(logits).numpy(), torch.cat(moments).numpy()


@dataclass
class Predictions:
    files: list[str]
    grades: np.ndarray
    groups: list[str]  # the patient, or the file where there is no id
    logits: dict[str, np.ndarray]  # by shift

    @classmethod
    def of(cls, network: Network, stills: Sequence[Still], preparation: Preparation, shifts: bool) -> "Predictions":
        views = {CLEAN: None, **(SHIFTS if shifts else {})}
        return cls.named(stills, {name: infer(network, stills, preparation, shift)[0] for name, shift in views.items()})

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
