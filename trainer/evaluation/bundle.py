"""A bundle on graded stills as the streamer would meet them: what the gate sets aside, and what is unfamiliar."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from streamer.gate import READABLE, assess
from streamer.grades import GRADES
from streamer.model.bundle import Bundle
from streamer.model.preparation import Preparation
from streamer.model.unfamiliar import UNFAMILIAR
from streamer.picture.preprocess import Sample
from streamer.pixels import Pixels
from streamer.scenes import SceneGate
from trainer.augment.degrade import SHIFTS
from trainer.augment.views import cached_picture
from trainer.data.layouts import Still
from trainer.models.weights import load_network
from trainer.scene_check import SceneCheck, means_in

from .calibrate import calibrated
from .folds import summarise
from .metrics import figures, number
from .predict import CLEAN, Predictions, infer


@dataclass(frozen=True)
class _Seen:
    """The stills under one shift."""

    probabilities: np.ndarray
    states: np.ndarray
    unfamiliar: np.ndarray

    def shares(self) -> dict[str, float | None]:
        readable = self.states == READABLE
        return {"readable": _share(readable), "unfamiliar": _share(self.unfamiliar[readable])}


def evaluate_bundle(bundle: Bundle, stills: Sequence[Still]) -> tuple[dict[str, Any], Predictions]:
    """The main figures are of every still, so that setting a hard one aside can't raise them."""
    (network, familiarity), scenes, seen = load_network(bundle), SceneCheck.load(bundle), {}
    for view, shift in tqdm({CLEAN: None, **SHIFTS}.items(), "shifts", disable=None):
        logits, moments = infer(network, stills, bundle.preparation, shift)
        states = gate_states(stills, bundle.preparation, shift)
        if scenes:
            passed = states == READABLE
            scene_scores = scenes(torch.from_numpy(moments[passed])).tolist()
            states[passed] = [SceneGate()(Sample(0, READABLE, scene=score)).state for score in scene_scores]
        scores = familiarity(torch.from_numpy(means_in(moments))).numpy()
        seen[view] = _Seen(calibrated(logits, bundle.calibration), states, scores > UNFAMILIAR)
    found = Predictions.named(stills, {view: each.probabilities for view, each in seen.items()})
    results, readable = summarise(found), seen[CLEAN].states == READABLE
    for view, row in results["shifts"].items():
        row.update(seen[view].shares())
    results["readable"] = figures(found.grades[readable], found.logits[CLEAN][readable])
    results["gate"] = gate_figures(stills, seen[CLEAN].states)
    return results, found


def gate_states(
    stills: Sequence[Still], preparation: Preparation, shift: Callable[[Pixels], Pixels] | None = None
) -> np.ndarray:
    """By the gate's first step."""
    pictures = (cached_picture(still.path, preparation.picture_size) for still in stills)
    return np.array([assess(shift(each) if shift else each, preparation.gate_gains) for each in pictures], object)


def gate_figures(stills: Sequence[Still], states: np.ndarray) -> dict[str, Any]:
    grades, readable = np.array([still.grade for still in stills]), states == READABLE
    return {
        "stills": len(stills),
        "set_aside": dict(Counter(states[~readable]).most_common()),
        "readable_by_grade": [_share(readable[grades == grade]) for grade in GRADES],
    }


def _share(flags: np.ndarray) -> float | None:
    return number(flags.mean()) if len(flags) else None
