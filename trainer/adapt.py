"""Fit a bundle's gate, classifier, calibration and rule to one site, and measure the change on a held-out part."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from streamer.bundle import Bundle
from streamer.errors import GraderError
from streamer.gate import NO_CAST
from streamer.grades import GRADES
from streamer.rule import Frames, Rule, judge

from .calibrate import calibrated
from .cast import Cast, fit_cast
from .data import Data, check_readable
from .folds import make_folds
from .metrics import figures, number, wilcoxon_p
from .scene_check import SceneCheck
from .simulate import Procedure, fit_rule, simulate
from .site_data import VIDEO_FPS, Case, is_video, pictures_for_cast, read_case, without_scenes
from .site_fit import Correction, examples_of, fit_correction, recalibrate
from .weights import load_network, refuse_to_replace, save_bundle

LEAST_CASES = 12
LEAST_PATIENTS = 5  # of a grade; with fewer, the held-out part may have none


@dataclass(frozen=True)
class Grading:
    """All that adapting may change in how a case is graded."""

    calibration: dict[str, Any]
    rule: Rule
    correction: Correction

    @classmethod
    def of(cls, bundle: Bundle, summary_size: int) -> "Grading":
        return cls(bundle.calibration, bundle.rule, Correction(np.zeros((4, summary_size)), np.zeros(4)))

    def frames(self, case: Case) -> Frames:
        probabilities = calibrated(self.correction(case), self.calibration)
        return Frames(case.times, np.full(len(case.times), 1 / VIDEO_FPS), probabilities)

    def __call__(self, case: Case) -> np.ndarray:
        """A still's probabilities; for a video, 1 at its grade."""
        frames = self.frames(case)
        return np.eye(4)[judge(frames, self.rule).mes] if case.is_video else frames.probabilities[0]


def adapt(bundle: Bundle, data: Data, out: Path, seed: int = 0) -> tuple[Bundle, dict[str, Any]]:
    """A quarter of the patients (or files) is held out from every fit to the grades."""
    refuse_to_replace(out)
    check_readable([source for source in data.stills if not is_video(source)])
    network, familiarity = load_network(bundle)
    cast = fit_cast(pictures_for_cast(data.stills, bundle.preparation))
    preparation = replace(bundle.preparation, gate_gains=cast.gains if cast else NO_CAST)  # never another site's
    read = (read_case(source, network, preparation) for source in tqdm(data.stills, "reading", disable=None))
    cases = [case for case in read if case]
    if (scenes := SceneCheck.load(bundle)) and cases:
        scenes.spare([torch.from_numpy(case.moments) for case in cases])
        cases = [kept for case in cases if (kept := without_scenes(case, scenes))]
    if len(cases) < LEAST_CASES:
        raise GraderError(f"{data.name}: {len(cases)} readable stills or videos; adapting needs {LEAST_CASES}")
    fitting, held_out = _splits(cases, 4, seed)[0]
    before = Grading.of(bundle, cases[0].summaries.shape[1])
    after = fit(fitting, before, seed)
    network.head.add(*(torch.from_numpy(part).float() for part in (after.correction.weight, after.correction.bias)))
    familiarity.move_to(torch.from_numpy(np.concatenate([case.pooled for case in fitting])))

    results = {
        "fitted_on": len(fitting),
        "unreadable": len(data.stills) - len(cases),
        "cast": cast and asdict(cast),
        "patients_by_grade": _patients_by_grade(fitting),
        **compare(held_out, before, after),
    }
    training = bundle.training | {
        "data": f"{bundle.training.get('data')}, then adapted to {len(fitting)} files of {data.name}"
    }
    fields = {
        "name": out.resolve().name,
        "calibration": after.calibration,
        "rule": after.rule,
        "training": training,
        "figures": results,
    }
    adapted = save_bundle(out, network, familiarity, bundle.architecture, preparation, **fields)
    if scenes:
        scenes.save(adapted)
    return adapted, results


def fit(cases: list[Case], start: Grading, seed: int = 0) -> Grading:
    """Calibration and rule must see the correction's errors, so they get predictions from fits without the case."""

    def corrected(part: list[Case]) -> Correction:
        return fit_correction(examples_of(part, start.calibration), start.calibration)

    inner = [(corrected(part), rest) for part, rest in _splits(cases, 3, seed)]
    unseen = [(correction, examples_of(rest, start.calibration)) for correction, rest in inner]
    calibration = recalibrate(
        np.concatenate([correction(examples) for correction, examples in unseen]),
        np.concatenate([examples.targets for _, examples in unseen]),
        start.calibration,
    )
    predicted = [
        (case, Grading(calibration, start.rule, correction).frames(case)) for correction, rest in inner for case in rest
    ]
    return Grading(calibration, _fit_rule(predicted, start.rule), corrected(cases))


def _splits(cases: list[Case], count: int, seed: int) -> list[tuple[list[Case], list[Case]]]:
    by_source = {case.source: case for case in cases}
    folds = make_folds(Data("the site's data", list(by_source)), count, seed).values()
    return [([by_source[s] for s in fold.train], [by_source[s] for s in fold.validation]) for fold in folds]


def _fit_rule(predicted: Sequence[tuple[Case, Frames]], start: Rule) -> Rule:
    """On the site's videos, and on procedures simulated from its stills if there are ten of each grade."""
    procedures = [Procedure(frames, int(case.source.grade)) for case, frames in predicted if case.is_video]
    stills = [(case.source.grade, frames.probabilities[0]) for case, frames in predicted if not case.is_video]
    grades = np.array([grade for grade, _ in stills])
    if all((grades == grade).sum() >= 10 for grade in GRADES):
        procedures += simulate(np.array([p for _, p in stills]), grades, 15, (2, 20))
    return fit_rule(procedures, start)


def _patient(case: Case) -> str:
    return case.source.patient or str(case.source.path)


def _patients_by_grade(cases: list[Case]) -> list[int]:
    return [len({_patient(case) for case in cases if case.source.grade == grade}) for grade in GRADES]


def compare(cases: list[Case], before: Grading, after: Grading) -> dict[str, Any]:
    """Figures for stills and for videos, and for how many patients the grades came nearer or went further off."""
    results: dict[str, Any] = {"before": {}, "after": {}, "change": {}}
    for kind in ("stills", "videos"):
        if not (chosen := [case for case in cases if case.is_video == (kind == "videos")]):
            continue
        grades, errors = np.array([case.source.grade for case in chosen]), []
        _, patients = np.unique([_patient(case) for case in chosen], return_inverse=True)
        for when, grading in (("before", before), ("after", after)):
            probabilities = np.array([grading(case) for case in chosen])
            found, off = figures(grades, probabilities), np.abs(probabilities.argmax(1) - grades)
            keys = ("accuracy", "qwk", "ece") if kind == "stills" else ("accuracy", "qwk")
            results[when][kind] = {"count": found["stills"], **{key: found[key] for key in keys}}
            errors.append(np.bincount(patients, off))
        results["change"][kind] = {
            "nearer": int((errors[1] < errors[0]).sum()),
            "further": int((errors[1] > errors[0]).sum()),
            "p": number(wilcoxon_p(*errors)),
        }
    return results


def advice(results: dict[str, Any]) -> Iterator[str]:
    """What the held-out figures do and don't show."""
    if cast := results.get("cast"):
        yield f"{Cast(**cast)} The figures before and after are both on what it passes now."
    for kind, change in results["change"].items():
        before, after = (results[when][kind]["qwk"] or 0 for when in ("before", "after"))
        chance = "More than chance" if change["p"] < 0.05 else "That may be chance"
        yield (
            f"On {kind}, {change['nearer']} held-out patients (or files) came nearer to your grades and "
            f"{change['further']} went further off. {chance} (p = {change['p']:.2g})."
        )
        if after < before:
            yield f"Adapting lowered the QWK on these {kind}. Keep the original bundle, or add data."
    counts = results["patients_by_grade"]
    if rare := [f"MES {grade}: {counts[grade]}" for grade in GRADES if counts[grade] < LEAST_PATIENTS]:
        yield (
            f"Too few patients (or files) to fit and to check every grade ({', '.join(rare)}). The new bundle may be "
            f"worse at those grades, and these figures would not show it. Give it {LEAST_PATIENTS} or more of each."
        )
