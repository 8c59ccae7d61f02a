"""Fit a bundle's classifier, calibration and rule to one site, and measure the change on a held-out part."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from streamer.bundle import MANIFEST, Bundle
from streamer.errors import GraderError
from streamer.rule import Frames, Rule, judge

from .calibrate import calibrated, fit_calibration
from .data import Data, check_readable
from .draws import balance_weights
from .folds import make_folds
from .losses import soft_targets
from .metrics import figures
from .models.base import Network
from .predict import CLEAN, Predictions
from .simulate import Procedure, fit_rule, simulate
from .site_data import VIDEO_FPS, Case, is_video, read_case
from .weights import load_network, save_bundle

LEAST_CASES = 12
STEPS = 200


def adapt(bundle: Bundle, data: Data, out: Path, seed: int = 0) -> tuple[Bundle, dict[str, Any]]:
    """A quarter of the patients (or files) is held out from every fit."""
    if (out / MANIFEST).exists():
        raise GraderError(f"{out}: it holds a bundle already; choose another --out")
    check_readable([source for source in data.stills if not is_video(source)])
    before, familiarity = load_network(bundle)
    read = (read_case(source, before, bundle.preparation) for source in tqdm(data.stills, "reading", disable=None))
    cases = [case for case in read if case]
    if len(cases) < LEAST_CASES:
        raise GraderError(f"{data.name}: {len(cases)} readable stills or videos; adapting needs {LEAST_CASES}")
    fitting, held_out = _splits(cases, 4, seed)[0]

    # Calibration and rule must see the classifier's errors, so they get predictions from fits without the case.
    unseen: list[tuple[Case, np.ndarray]] = []
    for inner, rest in _splits(fitting, 3, seed):
        network = _fit_classifier(before, inner, seed)
        unseen += [(case, _logits(network, case)) for case in rest]
    labelled = [(logits[_labelled(logits)], case.source.grade) for case, logits in unseen]
    grades = np.concatenate([np.full(len(logits), grade) for logits, grade in labelled])
    calibration = fit_calibration(np.concatenate([logits for logits, _ in labelled]), grades, bias=True)
    rule = _fit_rule([(case, calibrated(logits, calibration)) for case, logits in unseen], bundle.rule)
    after = _fit_classifier(before, fitting, seed)
    familiarity.move_to(torch.cat([after.as_map(case.features.float()).mean((2, 3)) for case in fitting]))

    results = {
        "fitted_on": len(fitting),
        "unreadable": len(data.stills) - len(cases),
        "before": _measure(before, held_out, bundle.calibration, bundle.rule),
        "after": _measure(after, held_out, calibration, rule),
    }
    training = bundle.training | {
        "data": f"{bundle.training.get('data')}, then adapted to {len(fitting)} files of {data.name}"
    }
    fields = {
        "name": out.resolve().name,
        "calibration": calibration,
        "rule": rule,
        "training": training,
        "figures": results,
    }
    return save_bundle(out, after, familiarity, bundle.architecture, bundle.preparation, **fields), results


def _splits(cases: list[Case], count: int, seed: int) -> list[tuple[list[Case], list[Case]]]:
    by_source = {case.source: case for case in cases}
    folds = make_folds(Data("the site's data", list(by_source)), count, seed).values()
    return [([by_source[s] for s in fold.train], [by_source[s] for s in fold.validation]) for fold in folds]


@torch.no_grad()
def _logits(network: Network, case: Case) -> np.ndarray:
    return torch.cat([network.head(part.float()) for part in case.features.split(64)]).numpy()


def _labelled(logits: np.ndarray) -> np.ndarray:
    """The frames that carry a case's grade. A video's is that of its worst views: here, its worst third."""
    severity = calibrated(logits, {"temperature": 1, "bias": 0}) @ np.arange(4)
    worst = np.argsort(-severity)[: -(-len(logits) // 3)]
    return worst[:: 1 + len(worst) // 40]


def _fit_classifier(start: Network, cases: list[Case], seed: int) -> Network:
    """Only the last layers move, and they are pulled back towards their start, less so the more cases there are."""
    parts = [case.features[_labelled(_logits(start, case)).copy()] for case in cases]
    grades = [case.source.grade for case, part in zip(cases, parts, strict=True) for _ in part]
    features, targets = torch.cat(parts), soft_targets(torch.tensor(grades))
    network = deepcopy(start).requires_grad_(False)
    parameters = [parameter.requires_grad_() for layer in network.classifiers() for parameter in layer.parameters()]
    anchors = [parameter.detach().clone() for parameter in parameters]
    optimiser = torch.optim.Adam(parameters, 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for rows in np.random.default_rng(seed).choice(len(grades), (STEPS, 32), p=balance_weights(grades, 0.5)):
        loss = torch.nn.functional.cross_entropy(network.head(features[rows].float()), targets[rows])
        pull = torch.stack([(now - then).square().sum() for now, then in zip(parameters, anchors, strict=True)]).sum()
        (loss + pull * 10 / len(cases)).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return network


def _frames(case: Case, probabilities: np.ndarray) -> Frames:
    return Frames(case.times, np.full(len(case.times), 1 / VIDEO_FPS), probabilities)


def _fit_rule(predicted: Sequence[tuple[Case, np.ndarray]], start: Rule) -> Rule:
    """On the site's videos, and on procedures simulated from its stills if there are ten of each grade."""
    procedures = [Procedure(_frames(case, p), int(case.source.grade)) for case, p in predicted if case.is_video]
    stills = [(case.source.grade, p[0]) for case, p in predicted if not case.is_video]
    grades = np.array([grade for grade, _ in stills])
    if all((grades == grade).sum() >= 10 for grade in range(4)):
        procedures += simulate(Predictions([], grades, [], {CLEAN: np.array([p for _, p in stills])}), 15, (2, 20))
    return fit_rule(procedures, start)


def _measure(network: Network, cases: list[Case], calibration: dict[str, Any], rule: Rule) -> dict[str, Any]:
    measured = {}
    for kind, chosen in (
        ("stills", [c for c in cases if not c.is_video]),
        ("videos", [c for c in cases if c.is_video]),
    ):
        rows = []
        for case in chosen:
            probabilities = calibrated(_logits(network, case), calibration)
            rows.append(np.eye(4)[judge(_frames(case, probabilities), rule).mes] if case.is_video else probabilities[0])
        if rows:
            found = figures(np.array([case.source.grade for case in chosen]), np.array(rows))
            keys = ("accuracy", "qwk", "ece") if kind == "stills" else ("accuracy", "qwk")
            measured[kind] = {"count": found["stills"], **{key: found[key] for key in keys}}
    return measured
