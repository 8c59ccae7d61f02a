"""Compare a backend with the FP32 outputs stored in the bundle, before it grades anything."""

import numpy as np
from safetensors.numpy import load_file

from streamer.errors import GraderError
from streamer.model.bundle import INPUT, PROBE, Bundle
from streamer.procedure.unfamiliar import UNFAMILIAR

from .base import Backend, Outputs, Runner

MAX_PROBABILITY_ERROR = 0.02
MAX_HEAT_ERROR = 0.05  # relative; the maps still differ where saturated probabilities hide a fault
MAX_UNFAMILIARITY_ERROR = 0.05


def verify(backend: Backend, bundle: Bundle, batches: tuple[int, ...] = (1,)) -> None:
    if fault := probe_fault(backend, bundle, batches):
        raise GraderError(f"backend {backend.name} on {backend.device} disagrees with the FP32 reference {fault}")


def probe_fault(run: Runner, bundle: Bundle, batches: tuple[int, ...] = (1,)) -> str | None:
    """How far each output is off, if one is past its limit. Each batch size may run other kernels."""
    probe = load_file(bundle.path(PROBE))
    count = len(probe[INPUT])
    for batch in batches:
        chosen = np.arange(-(-count // batch) * batch) % count
        got = Outputs.joined([run(probe[INPUT][part]) for part in chosen.reshape(-1, batch)])
        heat = probe["heat"][chosen]
        errors = {
            "probabilities": (np.abs(got.probabilities - probe["probabilities"][chosen]).max(), MAX_PROBABILITY_ERROR),
            "heat maps": (np.linalg.norm(got.heat - heat) / np.linalg.norm(heat), MAX_HEAT_ERROR),
            "unfamiliarity": (
                score_errors(got.unfamiliarity, probe["unfamiliarity"][chosen]).max(),
                MAX_UNFAMILIARITY_ERROR,
            ),
        }
        if got.states.size:
            errors["states"] = (np.abs(got.states - probe["states"][chosen]).max(), MAX_PROBABILITY_ERROR)
        if not all(error <= limit for error, limit in errors.values()):  # false for NaN too
            figures = (f"{name} by {error:.4f} (limit {limit})" for name, (error, limit) in errors.items())
            return f"at batch {batch}: {', '.join(figures)}"
    return None


def score_errors(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """How far a graph's scores are off: as a share of the bar, or of a score that is above it."""
    return np.abs(found - expected) / np.maximum(expected, UNFAMILIAR)
