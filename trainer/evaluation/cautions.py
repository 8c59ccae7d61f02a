"""What a model's data can't teach it, and what its figures don't show."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamer.grades import GRADES
from streamer.reports.warnings import UNFAMILIAR_SHARE
from streamer.states import REASONS
from trainer.data.stills import Still, group_of

LEAST_STILLS, LEAST_PATIENTS = 10, 5  # of a grade; docs/training.md has what fewer do
LEAST_READABLE = 0.9


def of_training(stills: Sequence[Still]) -> str:
    """For every report of a model that is trained on these; empty where they cover each grade."""
    scarce = []
    for grade in GRADES:
        own = [still for still in stills if still.grade == grade]
        if len(own) < LEAST_STILLS:
            scarce.append(f"MES {grade} (stills: {len(own)})")
        elif (patients := len(set(map(group_of, own)))) < LEAST_PATIENTS:
            scarce.append(f"MES {grade} ({'patients' if own[0].patient else 'different stills'}: {patients})")
    if not scarce:
        return ""
    return f"The model was trained on too little {' and '.join(scarce)}, and may be sure of another grade in its place."


def of_figures(results: dict[str, Any]) -> Iterator[str]:
    """For the results of a training run or of an evaluation."""
    confusion = np.array(results["pooled"]["confusion"])
    counts = confusion.sum(1)
    if not counts.any():
        yield "No still has a whole grade, so there are no figures."
    elif np.count_nonzero(counts) == 1:
        yield f"Every still is MES {counts.argmax()}, so kappa says nothing here. Read the accuracy."
    else:
        if absent := [str(grade) for grade in GRADES if not counts[grade]]:
            yield f"No still is MES {' or '.join(absent)}, so the figures say nothing about that."
        if (results["intervals_95"].get("qwk", [None])[0] or 0) <= 0:
            yield "These stills don't show that the model grades better than chance."
        elif missed := [str(k) for k in GRADES if counts[k] >= LEAST_STILLS and not confusion[k, k]]:
            yield f"No still of MES {' or '.join(missed)} got its own grade, though kappa may look good."
    if not results.get("calibrated", True):
        yield "No other fold is there to calibrate this one on, so the figures are of uncalibrated probabilities."
    if "gate" in results:
        yield from of_gate(results["gate"])
    if (unfamiliar := results["shifts"]["clean"].get("unfamiliar") or 0) > UNFAMILIAR_SHARE:
        yield (
            f"{unfamiliar:.0%} of the readable stills are unlike the model's training data, so expect its reports to "
            "ask for a reader until it is adapted (python -m trainer adapt)."
        )


def of_gate(gate: dict[str, Any]) -> Iterator[str]:
    """A gate that loses one grade's stills skews procedures, however few those are of all."""
    aside, shares = gate["set_aside"], dict(enumerate(gate["readable_by_grade"]))
    low = [f"{share:.0%} of MES {k}" for k, share in shares.items() if share is not None and share < LEAST_READABLE]
    if not low:
        return
    reasons = ", ".join(f"{REASONS[state]}: {count}" for state, count in aside.items())
    yield (
        f"The gate passes only {', '.join(low)}. It sets aside {sum(aside.values())} of {gate['stills']} stills "
        f"({reasons}), and the streamer gives such frames no grade."
    )
