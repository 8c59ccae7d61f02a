"""Fit a head's correction, a calibration and a rule to a site's cases, and grade each case by a fit without it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamer.model.bundle import Bundle
from streamer.procedure.rule import FittedRule, judge
from streamer.procedure.timeline import Looks
from trainer.evaluation.calibrate import calibrated
from trainer.evaluation.levels import fit_rule, procedures_to_fit
from trainer.evaluation.simulate import Procedure

from .cases import VIDEO_FPS, Case
from .correction import Correction, examples_of, fit_correction, recalibrate

PARTS = 4  # held out in turn, so a site needs as many patients


@dataclass(frozen=True)
class Grading:
    """All that adapting may change in how a case is graded."""

    calibration: dict[str, Any]
    rule: FittedRule
    correction: Correction

    @classmethod
    def of(cls, bundle: Bundle, summary_size: int) -> "Grading":
        return cls(bundle.calibration, bundle.rule, Correction(np.zeros((4, summary_size)), np.zeros(4)))

    def frames(self, case: Case) -> Looks:
        probabilities = calibrated(self.correction(case), self.calibration)
        return Looks(case.times, np.full(len(case.times), 1 / VIDEO_FPS), probabilities)

    def __call__(self, case: Case) -> np.ndarray:
        """A still's probabilities; for a video, 1 at its grade."""
        frames = self.frames(case)
        return np.eye(4)[judge(frames, self.rule).mes] if case.is_video else frames.probabilities[0]


def fit(cases: list[Case], start: Grading, seed: int = 0) -> Grading:
    grading, predicted = _fit_frames(cases, start, seed)
    return replace(grading, rule=_fit_rule(predicted, start.rule))


def held_out(cases: list[Case], start: Grading, seed: int = 0) -> Callable[[Case], np.ndarray]:
    """What grades each of these cases by a fit that saw nothing of its patient."""
    gradings: dict[str, Grading] = {}
    for others, part in splits(cases, PARTS, seed):
        with_rule = any(case.is_video for case in part)  # it takes most of the time, and stills don't use it
        grading = fit(others, start, seed) if with_rule else _fit_frames(others, start, seed)[0]
        gradings |= {case.patient: grading for case in part}
    return lambda case: gradings[case.patient](case)


def splits(cases: list[Case], count: int, seed: int) -> list[tuple[list[Case], list[Case]]]:
    """The cases outside and inside each of `count` parts. Patients are dealt out in the order of their grades.

    scikit-learn's stratified splits refuse a small sample, or leave a part empty.
    """
    grades = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(cases)):
        grades[cases[index].patient].append(cases[index].source.grade)
    order = sorted(grades, key=lambda patient: float(np.mean(grades[patient])))
    parts = [set(order[k::count]) for k in range(count)]
    return [([c for c in cases if c.patient not in part], [c for c in cases if c.patient in part]) for part in parts]


def _fit_frames(cases: list[Case], start: Grading, seed: int) -> tuple[Grading, list[tuple[Case, Looks]]]:
    """Calibration and rule must see the correction's errors, so they get predictions from fits without the case."""

    def corrected(part: list[Case]) -> Correction:
        return fit_correction(examples_of(part, start.calibration), start.calibration)

    inner = [(corrected(part), rest) for part, rest in splits(cases, PARTS - 1, seed)]
    unseen = [(correction, examples_of(rest, start.calibration)) for correction, rest in inner]
    calibration = recalibrate(
        np.concatenate([correction(examples) for correction, examples in unseen]),
        np.concatenate([examples.targets for _, examples in unseen]),
        start.calibration,
    )
    predicted = [
        (case, Grading(calibration, start.rule, correction).frames(case)) for correction, rest in inner for case in rest
    ]
    return Grading(calibration, start.rule, corrected(cases)), predicted


def _fit_rule(predicted: Sequence[tuple[Case, Looks]], start: FittedRule) -> FittedRule:
    """On the site's videos, and on procedures simulated from its stills if there are ten of each grade."""
    procedures = [Procedure(frames, case.source.grade) for case, frames in predicted if case.is_video]
    stills = [(case.source.grade, frames.probabilities[0]) for case, frames in predicted if not case.is_video]
    if stills:
        grades, views = map(np.array, zip(*stills, strict=True))
        procedures += procedures_to_fit(views[:, None], grades, repeats=4)
    return fit_rule(procedures, start)
