"""What a site's cases change in a model's frame grades: a correction of its head, and a new calibration.

A site's sample says little about how common each grade will be, and nothing about a grade that it lacks. A plain fit
would learn never to give such a grade, and a held-out part of the same sample would not show it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from trainer.evaluation.calibrate import calibrated, calibrated_scores, targets_of

from .cases import VIDEO_FPS, Case

_GRADES = np.arange(4)
# A correction moves the log-probabilities along the whole scale, at one boundary, or for one grade. Each row is one
# standard deviation of its prior. With more for the first, lowering mild stills takes unseen severe ones down as well.
_MOVES = np.vstack([0.7 * _GRADES, _GRADES[:3, None] < _GRADES, 0.5 * np.eye(4)])
_TEMPERATURE = 0.3  # the same for the change in the temperature's logarithm
_UNSEEN = 0.01  # cases that each grade is taken to have beyond its own
_LEAD, _LEAD_VARIANCE = 1.0, 2.0  # a case's log-odds of its own grade against another: the least mean, and its spread
_VIDEO_WORTH = 4.0  # stills; a video's frames share a patient, and their grades are inferred
_WORST_S = 5.0  # the seconds that are sure to show a video's grade
_EXTENT = 0.75  # the share of its other frames expected to show that grade too
_TRUST = 0.5  # how far its own frames overrule that: less learns healthy bowel as sick, more corrects too little
_VIDEO_FRAMES = 40  # the most of those that are used


class Examples(NamedTuple):
    logits: np.ndarray
    summaries: np.ndarray
    targets: np.ndarray  # N x 4; a row sums to its worth in stills


@dataclass(frozen=True)
class Correction:
    """What to add to the logits."""

    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, frames: Case | Examples) -> np.ndarray:
        return frames.logits + frames.summaries @ self.weight.T + self.bias


def examples_of(cases: Sequence[Case], calibration: dict[str, Any]) -> Examples:
    parts = []
    for case in cases:
        own = targets_of(case.source.grade)
        parts.append(_of_video(case, own, calibration) if case.is_video else (case.logits, case.summaries, own[None]))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _of_video(case: Case, own: np.ndarray, calibration: dict[str, Any]) -> Examples:
    """A video's grade is that of its worst seconds. Any other frame is at most that: the model says which it is."""
    probabilities = calibrated(case.logits, calibration)
    order = np.argsort(-probabilities @ _GRADES)
    worst, rest = np.split(order, [round(_WORST_S * VIDEO_FPS)])
    rest = rest[:: 1 + len(rest) // _VIDEO_FRAMES]
    milder = own.argmax() > _GRADES
    shares = expected = _EXTENT * own + (1 - _EXTENT) * milder / max(milder.sum(), 1)
    for _ in range(10):
        likely = (probabilities[rest] + 1e-9) * shares
        likely /= likely.sum(1, keepdims=True)
        shares = (1 - _TRUST) * expected + _TRUST * likely.sum(0) / max(len(rest), 1)
    # More weight on the worst seconds would teach the model to grade down: they are where it errs upwards.
    share = len(worst) / len(order)
    targets = [
        np.tile(own * share / len(worst), (len(worst), 1)),
        likely * (1 - share) / max(len(rest), 1),
    ]
    rows = np.concatenate([worst, rest])
    return Examples(case.logits[rows], case.summaries[rows], _VIDEO_WORTH * np.concatenate(targets))


def fit_correction(examples: Examples, calibration: dict[str, Any]) -> Correction:
    """The likeliest correction under a Gaussian prior.

    The sample's own share of each grade is added to the scores while fitting, and left out afterwards. So the
    correction learns to tell the grades in the sample apart, and holds back a rarer one only where that takes over.
    """
    targets, worth = examples.targets, examples.targets.sum(1, keepdims=True)
    centre = np.average(examples.summaries, 0, worth[:, 0])
    # Not the sample's spread: a narrow sample would then give a steep correction, and a huge one far from itself.
    unit = np.sqrt(np.average((examples.summaries**2).sum(1), weights=worth[:, 0])) + 1e-9
    inputs = (examples.summaries - centre) / unit
    # A grade beyond the sample's gets the weights of the nearest one in it: no case would check weights of its own.
    seen = np.flatnonzero(targets.sum(0) >= 0.5)
    moves = _MOVES[:, _GRADES.clip(seen.min(), seen.max())]
    start, log_shares = calibrated_scores(examples.logits, calibration), _log_shares(targets)

    def change(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = x.reshape(-1, len(_MOVES))
        return rows[:-1] @ moves, rows[-1] @ _MOVES

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = change(x)
        scores = start + inputs @ weight + bias
        logs = log_softmax(scores + log_shares, 1)
        takeover, slopes = _takeover(scores, targets)
        slopes += worth * np.exp(logs) - targets
        gradient = np.vstack([inputs.T @ slopes @ moves.T, slopes.sum(0) @ _MOVES.T])
        return x @ x / 2 - (targets * logs).sum() + takeover, x + gradient.ravel()

    best = minimize(cost, np.zeros((len(centre) + 1) * len(_MOVES)), jac=True, method="L-BFGS-B").x
    weight, bias = change(calibration["temperature"] * best)
    return Correction(weight.T / unit, bias - centre @ weight / unit)


def _takeover(scores: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The cost, and its gradient, of a rarer grade that comes within `_LEAD` of a grade on that grade's own cases.

    A sound model favours the true grade on average, whatever the sample's shares. A clear lead costs nothing here.
    """
    counts = targets.sum(0)
    members = targets / (counts + 1e-9)
    means = members.T @ scores  # true grade x scored grade
    short = (_LEAD - (means.diagonal()[:, None] - means)).clip(0)
    pull = (counts[:, None] - counts).clip(0) * short / _LEAD_VARIANCE
    return (pull * short).sum() / 2, members @ (pull - np.diag(pull.sum(1)))


def recalibrate(logits: np.ndarray, targets: np.ndarray, start: dict[str, Any]) -> dict[str, Any]:
    """A new temperature, from corrected logits of cases that the correction did not see.

    The bias stays: fitted here, it would learn the sample's shares of the grades after all.
    """
    offset = start["bias"] + _log_shares(targets)

    def cost(change: float) -> float:
        logs = log_softmax(logits / (start["temperature"] * np.exp(change)) + offset, 1)
        return (change / _TEMPERATURE) ** 2 / 2 - (targets * logs).sum()

    best = minimize_scalar(cost, bounds=(-3, 3), method="bounded").x
    return start | {"temperature": round(float(start["temperature"] * np.exp(best)), 4)}


def _log_shares(targets: np.ndarray) -> np.ndarray:
    return np.log(targets.sum(0) + _UNSEEN)
