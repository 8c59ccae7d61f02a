"""Compare a backend with the FP32 outputs stored in the bundle, before it grades anything."""

from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file

from ..bundle import INPUT, PROBE, Bundle
from ..errors import GraderError
from ..picture import Pixels
from ..unfamiliar import score_errors
from .base import Backend, Outputs

MAX_PROBABILITY_ERROR = 0.02
MAX_HEAT_ERROR = 0.05  # relative; the maps still differ where saturated probabilities hide a fault
MAX_UNFAMILIARITY_ERROR = 0.05


def verify(backend: Backend, bundle: Bundle, batches: tuple[int, ...] = (1,)) -> None:
    """Each batch size is checked, since each may run other kernels."""
    for batch in batches:
        if fault := probe_fault(backend, bundle, batch):
            where = f"backend {backend.name} on {backend.device}"
            raise GraderError(f"{where} disagrees with the FP32 reference at batch {batch}: {fault}")


def probe_fault(run: Callable[[Pixels], Outputs], bundle: Bundle, batch: int = 1) -> str | None:
    """How far each output is off on the probe's frames, if one is past its limit."""
    probe = load_file(bundle.path(PROBE))
    count = len(probe[INPUT])
    chosen = np.arange(-(-count // batch) * batch) % count
    got = Outputs.joined([run(probe[INPUT][part]) for part in chosen.reshape(-1, batch)])
    heat, scene = probe["heat"][chosen], probe.get("scene", np.zeros(count))[chosen]
    errors = {
        "probabilities": (np.abs(got.probabilities - probe["probabilities"][chosen]).max(), MAX_PROBABILITY_ERROR),
        "heat maps": (np.linalg.norm(got.heat - heat) / np.linalg.norm(heat), MAX_HEAT_ERROR),
        "unfamiliarity": (
            score_errors(got.unfamiliarity, probe["unfamiliarity"][chosen]).max(),
            MAX_UNFAMILIARITY_ERROR,
        ),
        "scene scores": (np.abs(got.scene - scene).max(), MAX_PROBABILITY_ERROR),
    }
    if all(error <= limit for error, limit in errors.values()):  # false for NaN too
        return None
    return ", ".join(f"{name} by {error:.4f} (limit {limit})" for name, (error, limit) in errors.items())
