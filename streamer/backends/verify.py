"""Compare a backend with the FP32 outputs stored in the bundle, before it grades anything."""

import numpy as np
from safetensors.numpy import load_file

from ..bundle import INPUT, PROBE, Bundle
from ..errors import GraderError
from .base import Backend, Outputs

MAX_PROBABILITY_ERROR = 0.02
MAX_HEAT_ERROR = 0.05  # relative; the maps still differ where saturated probabilities hide a fault


def verify(backend: Backend, bundle: Bundle, batches: tuple[int, ...] = (1,)) -> None:
    """Each batch size is checked, since each may run other kernels."""
    probe = load_file(bundle.path(PROBE))
    count = len(probe[INPUT])
    scene = probe.get("scene", np.zeros(count))
    for batch in batches:
        chosen = np.arange(-(-count // batch) * batch) % count
        parts = [backend(probe[INPUT][part]) for part in chosen.reshape(-1, batch)]
        got = Outputs.joined(parts)
        error = np.abs(got.probabilities - probe["probabilities"][chosen]).max()
        heat_error = np.linalg.norm(got.heat - probe["heat"][chosen]) / np.linalg.norm(probe["heat"][chosen])
        scene_error = np.abs(got.scene - scene[chosen]).max()
        errors = np.array([error, heat_error, scene_error])
        if not (errors <= (MAX_PROBABILITY_ERROR, MAX_HEAT_ERROR, MAX_PROBABILITY_ERROR)).all():  # false for NaN too
            raise GraderError(
                f"backend {backend.name} on {backend.device} disagrees with the FP32 reference at batch {batch}: "
                f"probabilities by {error:.4f} (limit {MAX_PROBABILITY_ERROR}), "
                f"heat maps by {heat_error:.1%} (limit {MAX_HEAT_ERROR:.0%}), "
                f"scene scores by {scene_error:.4f} (limit {MAX_PROBABILITY_ERROR})"
            )
