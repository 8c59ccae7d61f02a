"""A network's way into a bundle and out of it."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from streamer.errors import GraderError
from streamer.files import write_bytes
from streamer.model.bundle import MANIFEST, WEIGHTS, Bundle
from streamer.model.preparation import Preparation

from . import build
from .base import Network
from .familiarity import Familiarity

_PREFIX = "familiarity."
UNCALIBRATED = {"temperature": 1.0, "bias": [0.0] * 4}


def refuse_to_replace(out: Path) -> None:
    if (out / MANIFEST).exists():
        raise GraderError(f"{out}: it holds a bundle already; choose another --out")


def save_bundle(
    folder: Path,
    network: Network,
    familiarity: Familiarity,
    architecture: dict[str, Any],
    preparation: Preparation,
    **fields: Any,
) -> Bundle:
    """`fields` are further fields of the bundle."""
    folder.mkdir(parents=True, exist_ok=True)
    tensors = network.state_dict() | familiarity.state_dict(prefix=_PREFIX)
    write_bytes(folder / WEIGHTS, save({key: value.cpu().contiguous() for key, value in tensors.items()}))
    bundle = Bundle(
        folder=folder,
        architecture={key: value for key, value in architecture.items() if key != "pretrained"},
        preparation=preparation,
        normalisation={"mean": list(network.mean), "std": list(network.std)},
        cpu_precision=network.cpu_precision,
        **{"name": architecture["name"], "calibration": UNCALIBRATED, **fields},
    )
    bundle.add(WEIGHTS)
    return bundle


def load_network(bundle: Bundle) -> tuple[Network, Familiarity]:
    # timm would read these from a file, by unpickling it.
    if unsafe := [key for key in bundle.architecture if key.startswith(("pretrained", "checkpoint"))]:
        raise GraderError(f"{bundle.folder}: a bundle's architecture can't have {unsafe[0]}")
    tensors = load_file(bundle.path(WEIGHTS))
    familiarity = Familiarity(
        **{key.removeprefix(_PREFIX): tensors.pop(key) for key in list(tensors) if key.startswith(_PREFIX)}
    )
    with torch.random.fork_rng([]):
        network = build(**bundle.architecture)
    network.load_state_dict(tensors)
    network.mean, network.std = tuple(bundle.normalisation["mean"]), tuple(bundle.normalisation["std"])
    return network.eval(), familiarity
