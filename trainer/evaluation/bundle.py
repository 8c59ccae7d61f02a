"""A bundle on graded stills, by the streamer's own stages. It needs no torch."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from streamer.frame import Frame
from streamer.grades import GRADES
from streamer.model.loaded import Model
from streamer.parallel import parallel_map
from streamer.picture.views import StillView, read_picture
from streamer.pipeline import grade_frames
from streamer.pixels import Pixels
from streamer.procedure.unfamiliar import UNFAMILIAR
from streamer.states import READABLE
from trainer.augment.degrade import SHIFTS
from trainer.data.stills import Still

from .metrics import figures, number
from .predictions import CLEAN, Predictions, summarise


class Seen(NamedTuple):
    """What a model makes of some pictures."""

    probabilities: np.ndarray  # also of those that the gate sets aside
    states: np.ndarray
    unfamiliar: np.ndarray

    @property
    def readable(self) -> np.ndarray:
        return self.states == READABLE

    def shares(self) -> dict[str, float | None]:
        return {"readable": _share(self.readable), "unfamiliar": _share(self.unfamiliar[self.readable])}


def pictures_of(model: Model, stills: Sequence[Still]) -> list[Pixels]:
    side = model.bundle.preparation.picture_size
    return list(parallel_map(lambda still: read_picture(still.path, side), stills, model.threads))


def look_at(model: Model, pictures: Sequence[Pixels], shift: Callable[[Pixels], Pixels] = np.asarray) -> Seen:
    views = (StillView("", partial(shift, each), (0, 0, each.shape[1], each.shape[0])) for each in pictures)
    rows = []
    for frame in grade_frames(model, (Frame(0, view) for view in views)):
        assert frame.square is not None
        found = frame.prediction
        probabilities = found.probabilities if found else model.predict([frame.square]).probabilities[0]
        rows.append((probabilities, frame.state, bool(found and found.unfamiliarity > UNFAMILIAR)))
    return Seen(*map(np.array, zip(*rows, strict=True)))


def evaluate_bundle(model: Model, stills: Sequence[Still]) -> tuple[dict[str, Any], Predictions]:
    """The main figures are of every still, so that setting a hard one aside can't raise them."""
    pictures, shifts = pictures_of(model, stills), {CLEAN: np.asarray, **SHIFTS}
    seen = {name: look_at(model, pictures, shift) for name, shift in tqdm(shifts.items(), "shifts", disable=None)}
    found = Predictions.named(stills, {name: each.probabilities for name, each in seen.items()})
    results, readable = summarise(found), seen[CLEAN].readable
    for name, row in results["shifts"].items():
        row.update(seen[name].shares())
    results["readable"] = figures(found.grades[readable], found.logits[CLEAN][readable])
    results["gate"] = gate_figures(stills, seen[CLEAN].states)
    return results, found


def gate_figures(stills: Sequence[Still], states: np.ndarray) -> dict[str, Any]:
    grades, readable = np.array([still.grade for still in stills]), states == READABLE
    return {
        "stills": len(stills),
        "set_aside": dict(Counter(states[~readable].tolist()).most_common()),
        "readable_by_grade": [_share(readable[grades == grade]) for grade in GRADES],
    }


def _share(flags: np.ndarray) -> float | None:
    return number(flags.mean()) if len(flags) else None
