"""A bundle: a folder with `model.json`, safetensors weights and compiled graphs. Nothing in it is unpickled."""

import hashlib
import json
import shutil
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from streamer import migrations
from streamer.errors import GraderError
from streamer.files import read_json, sha256, write_json
from streamer.procedure.rule import FittedRule

from .preparation import Preparation

FORMAT_VERSION = 2
DEFAULT = Path(__file__).with_name("default")

MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
PROBE = "probe.safetensors"  # synthetic frames with their FP32 outputs, to check a device against
ONNX = {precision: f"model.{precision}.onnx" for precision in ("int8", "fp32", "fp16")}
PROGRAM = {precision: f"model.{precision}.pt2" for precision in ("fp32", "fp16")}
INPUT = "frames"
OUTPUTS = ("probabilities", "heat", "unfamiliarity", "embedding", "states")  # the last where there is a gate


@dataclass
class Bundle:
    folder: Path
    name: str
    architecture: dict[str, Any]  # arguments of `trainer.create_model`
    preparation: Preparation
    normalisation: dict[str, list[float]]  # mean, std
    calibration: dict[str, Any]  # probabilities = softmax(logits / temperature + bias)
    rule: FittedRule = field(default_factory=FittedRule)
    training: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    checks: dict[str, Any] = field(default_factory=dict)  # how each graph compared with the torch model
    files: dict[str, str] = field(default_factory=dict)  # name -> SHA-256
    cpu_precision: str = "int8"  # which graph the `onnx` backend takes, where there are both INT8 and FP32

    @classmethod
    def load(cls, model: str | Path = "default") -> "Bundle":
        folder = DEFAULT if str(model) == "default" else Path(model)
        if not (folder / MANIFEST).is_file():
            raise GraderError(f"{model}: not a bundle (it has no {MANIFEST})")
        fields = read_json(folder / MANIFEST)
        try:
            fields = migrations.manifest(fields)
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise GraderError(f"{model}: bundle format {version!r} is unknown to this release; upgrade it")
            fields.update(preparation=Preparation(**fields["preparation"]), rule=FittedRule(**fields["rule"]))
            return cls(folder, **fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise GraderError(f"{folder / MANIFEST}: not a valid manifest ({error!r})") from error

    def save(self) -> None:
        fields = {key: value for key, value in asdict(self).items() if key != "folder"}
        write_json(self.folder / MANIFEST, {"format_version": FORMAT_VERSION, **fields})

    @property
    def has_gate(self) -> bool:
        return bool(self.architecture.get("gate"))

    def identity(self) -> str:
        """Changes with anything that changes a frame's probabilities."""
        parts = (self.files.get(WEIGHTS), asdict(self.preparation), self.normalisation, self.calibration)
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]

    def add(self, name: str) -> None:
        """List a file that was just written to the folder."""
        self.files[name] = sha256(self.folder / name)
        self.save()

    def remove(self, name: str) -> None:
        self.checks.pop(name, None)
        self.files.pop(name, None)
        self.save()
        (self.folder / name).unlink(missing_ok=True)

    def copy_to(self, folder: Path) -> "Bundle":
        """A folder that holds this same model already is added to."""
        if (folder / MANIFEST).exists():
            if (there := Bundle.load(folder)).identity() != self.identity():
                raise GraderError(f"{folder}: it holds another model; choose another --out")
            return there
        folder.mkdir(parents=True, exist_ok=True)
        for name in self.files:
            shutil.copyfile(self.path(name), folder / name)
        (copy := replace(deepcopy(self), folder=folder)).save()
        return copy

    def path(self, name: str) -> Path:
        """A listed file, after checking its hash."""
        path = self.folder / name
        if name not in self.files or path.parent != self.folder or not path.is_file():
            raise GraderError(f"{self.folder}: the bundle has no {name}")
        if sha256(path) != self.files[name]:
            raise GraderError(f"{path}: damaged or replaced (its hash differs from the one in {MANIFEST})")
        return path
