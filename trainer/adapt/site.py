"""Fit a bundle's classifier, calibration and rule to one site, and measure the change on held-out patients."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from streamer.errors import GraderError
from streamer.grades import GRADES
from streamer.model.bundle import Bundle
from trainer.data.stills import Data, Still, group_of
from trainer.evaluation.cautions import LEAST_PATIENTS
from trainer.evaluation.metrics import figures, number, wilcoxon_p
from trainer.models.weights import load_network, refuse_to_replace, save_bundle

from .cases import Case, check_files, read_cases
from .grading import PARTS, Grading, fit, held_out

LEAST_CASES = 12
CHANCE = 0.05  # a change with a higher p may be chance


def adapt(bundle: Bundle, data: Data, out: Path, seed: int = 0) -> tuple[Bundle, dict[str, Any]]:
    """The bundle is fitted on every case, and its figures come from fits that each leave out some patients.

    Where those score worse than the original, it keeps the original's grading.
    """
    refuse_to_replace(out)
    check_files(data.stills)
    sources = [replace(source, patient=group_of(source)) for source in data.stills]
    _check_enough(sources, data.name, "stills or videos")
    network, familiarity = load_network(bundle)
    cases, left_out = read_cases(sources, bundle, network)
    for name, cause in left_out.items():  # not into the bundle: a file's name may be a patient's
        print(f"Left out {name}: {cause}")
    _check_enough([case.source for case in cases], data.name, "readable stills or videos")
    before = Grading.of(bundle, cases[0].summaries.shape[1])
    compared = compare(cases, before, held_out(cases, before, seed))
    worse = [f"{figure} on {kind}" for kind in compared["before"] if (figure := lowered(compared, kind))]
    after = before if worse else fit(cases, before, seed)
    network.head.add(*(torch.from_numpy(part).float() for part in (after.correction.weight, after.correction.bias)))
    if not worse:  # or reports would stop warning of a site that the model has not learned
        familiarity.move_to(torch.from_numpy(np.concatenate([case.means for case in cases])))
    results = {
        "fitted_on": len(cases),
        "unreadable": len(left_out),
        "patients_by_grade": _patients_by_grade(cases),
        "rejected": worse,  # the held-out figures that fell, for which the original grading is kept
        **compared,
    }
    adapted_data = f"{bundle.training.get('data')}, then adapted to {len(cases)} files of {data.name}"
    training = bundle.training if worse else bundle.training | {"data": adapted_data}
    fields = {
        "name": out.resolve().name,
        "calibration": after.calibration,
        "rule": after.rule,
        "training": training,
        "figures": results,
    }
    return save_bundle(out, network, familiarity, bundle.architecture, bundle.preparation, **fields), results


def _check_enough(sources: list[Still], name: str, what: str) -> None:
    if len(sources) < LEAST_CASES:
        raise GraderError(f"{name}: {len(sources)} {what}; adapting needs {LEAST_CASES}")
    if (count := len({source.patient for source in sources})) < PARTS:
        raise GraderError(f"{name}: its {what} are of {count} patients (or different files); adapting needs {PARTS}")


def _patients_by_grade(cases: list[Case]) -> list[int]:
    return [len({case.patient for case in cases if case.source.grade == grade}) for grade in GRADES]


def compare(cases: list[Case], before: Grading, after: Callable[[Case], np.ndarray]) -> dict[str, Any]:
    """Figures for stills and for videos, and for how many patients the grades came nearer or went further off."""
    results: dict[str, Any] = {"before": {}, "after": {}, "change": {}}
    for kind in ("stills", "videos"):
        if not (chosen := [case for case in cases if case.is_video == (kind == "videos")]):
            continue
        grades, errors = np.array([case.source.grade for case in chosen]), []
        _, patients = np.unique([case.patient for case in chosen], return_inverse=True)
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


def lowered(results: dict[str, Any], kind: str) -> str | None:
    """The figure that got worse, if one did. A sample of one grade has no QWK, so there accuracy decides."""
    before, after = (results[when][kind] for when in ("before", "after"))
    key, name = ("qwk", "QWK") if before["qwk"] or after["qwk"] else ("accuracy", "accuracy")
    return name if (after[key] or 0) < (before[key] or 0) else None


def advice(results: dict[str, Any]) -> Iterator[str]:
    """What the held-out figures do and don't show."""
    if worse := results["rejected"]:
        yield f"Adapting lowered the held-out {' and the '.join(worse)}, so the bundle grades as before. Add data."
    for kind, change in results["change"].items():
        chance = "More than chance" if change["p"] < CHANCE else "That may be chance"
        yield (
            f"On {kind}, {change['nearer']} held-out patients (or files) came nearer to your grades and "
            f"{change['further']} went further off. {chance} (p = {change['p']:.2g})."
        )
    counts = results["patients_by_grade"]
    if rare := [f"MES {grade}: {counts[grade]}" for grade in GRADES if counts[grade] < LEAST_PATIENTS]:
        yield (
            f"Too few patients (or files) to fit and to check every grade ({', '.join(rare)}). The new bundle may be "
            f"worse at those grades, and these figures may not show it. Give it {LEAST_PATIENTS} or more of each."
        )
