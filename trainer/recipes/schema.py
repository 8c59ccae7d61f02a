"""A recipe: everything that decides a training run, read from TOML."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from streamer.errors import GraderError
from streamer.model.preparation import Preparation

RECIPES = Path(__file__).parent


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Loss(_Section):
    name: Literal["ce", "cdw_ce", "focal", "lmf"] = "ce"
    smoothing: float = Field(default=0.0, ge=0, lt=1)
    alpha: float = Field(default=5.0, gt=0)
    gamma: float = Field(default=2.0, ge=0)
    margin: float = Field(default=0.5, ge=0)
    weights: dict[Literal["main", "pvt", "cnn", "local"], float] = {"main": 1.0}


class Optimiser(_Section):
    name: Literal["sgd", "adamw"] = "adamw"
    lr: float = Field(default=1e-3, gt=0)
    momentum: float = 0.9
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["cosine", "step"] = "cosine"
    warmup_epochs: float = Field(default=0.0, ge=0)
    step_epochs: int = Field(default=10, gt=0)  # "step" divides the rate by 10 this often
    clip: float | None = None  # the gradient's largest norm
    average: float = Field(default=0.0, ge=0, lt=1)  # decay of the weights' moving average; 0 keeps none


class Augmentation(_Section):
    shift: bool = False  # move the crop anywhere in the picture
    min_area: float = Field(default=1.0, gt=0, le=1)  # zoom in, down to this share of the crop
    flip: float = Field(default=0.0, ge=0, le=1)
    turn: bool = False
    randaugment: str | None = None
    jitter: float = Field(default=0.0, ge=0)
    erase: float = Field(default=0.0, ge=0, le=1)
    colour: float = Field(default=0.0, ge=0, le=1)  # how often another processor's colours are imitated
    video: float = Field(default=0.0, ge=0, le=1)  # how often video's blur, noise and compression are
    denoise: float = Field(default=0.0, ge=0, le=1)  # how often MES 0 loses its fine detail; worse grades less often
    lumen: float = Field(default=0.0, ge=0, le=1)  # how often MES 0 gets another still's lumen and folds; likewise
    lump: float = Field(default=0.0, ge=0, le=1)  # how often the middle of a healthy still is pasted in
    wall: float = Field(default=0.0, ge=0, le=1)  # how often MES 0 is a close-up of flat wall; worse grades less often
    vessels: float = Field(default=0.0, ge=0, le=1)  # how often MES 0 gets a drawn vascular pattern
    enhance: float = Field(default=0.0, ge=0, le=1)  # how often the contrast of blood is raised, as processors do
    stool: float = Field(default=0.0, ge=0, le=1)  # how often stool is drawn in
    patchy: float = Field(default=0.0, ge=0, le=1)  # how often only a patch of the view is kept, amid milder mucosa
    clutter: float = Field(default=0.0, ge=0, le=1)  # how often a border, inset, instrument or text is drawn over it
    scope: float = Field(default=0.0, ge=0, le=1)  # how often it gets enhancement, uneven light, fringes or grain


class Teacher(_Section):
    model: str = "vit_small_patch14_dinov2.lvd142m"  # a frozen vision transformer of timm's; "" for the start alone
    pretrained: bool = True
    size: int = Field(default=196, ge=32, le=1024)  # of its input
    epochs: int = Field(default=10, gt=0)  # it grades this many epochs' views, and later epochs repeat them
    share: float = Field(default=0.9, gt=0, le=1)  # of a view's target; the rest is its label


class Serving(_Section):
    hide_overlays: bool = False  # from held-out stills and in the bundle, though training's views keep them


class Recipe(_Section):
    model: dict[str, Any]  # arguments of `trainer.create_model`
    preparation: Preparation = Preparation()
    serving: Serving = Serving()
    loss: Loss = Loss()
    optimiser: Optimiser = Optimiser()
    augmentation: Augmentation = Augmentation()
    teacher: Teacher | None = None
    epochs: int = Field(default=10, gt=0)
    batch: int = Field(default=32, gt=1)  # over all processes
    accumulate: int = Field(default=1, gt=0)  # pieces that a process cuts its share of a batch into
    max_steps: int | None = Field(default=None, gt=0)
    balance: float = Field(default=0.0, ge=0, le=1)  # 0 draws stills evenly, 1 draws grades evenly
    lean: tuple[float, float, float, float] = (0, 0, 0, 0)  # added to the calibrated logits: a prior over grades
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    seed: int = Field(default=0, ge=0)
    folds: int = Field(default=5, gt=1)  # where the data brings none
    keep: Literal["last", "best"] = "last"
    refit: bool = False  # the bundle comes from one more run, on all folds together
    shifts: bool = False  # evaluate under the fixed suite of shifts too
    start: "Recipe | None" = None  # trains this model on the same stills first; in a file, a table or a recipe's name
    anchor: float = Field(default=0.0, ge=0, lt=1)  # an earlier phase's share of the final weights
    anchor_to: Literal["first", "start"] = "first"  # that phase

    @property
    def served(self) -> Preparation:
        """The preparation of the held-out stills and of the bundle."""
        return replace(self.preparation, hide_overlays=self.preparation.hide_overlays or self.serving.hide_overlays)


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """A packaged recipe by name, or a file, with overrides such as `loss.alpha=6`."""
    fields = _read(name)
    _read_starts(fields, (name,))
    for override in overrides:
        _override(fields, override)
        _read_starts(fields, ())
    phase: Any = fields
    while isinstance(phase := phase.get("start"), dict):
        phase["model"] = fields.get("model")
    try:
        recipe = Recipe(**fields)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise GraderError(f"recipe {name}: {'; '.join(faults)}") from error
    if "name" not in recipe.model:
        raise GraderError(f"recipe {name}: model.name is missing")
    if recipe.anchor and not recipe.start:
        raise GraderError(f"recipe {name}: anchor needs a start")
    first = recipe
    while first.start:
        first = first.start
    if first.teacher and not first.teacher.model:
        raise GraderError(f"recipe {name}: a teacher needs a model or a start")
    return recipe


def _read_starts(fields: dict[str, Any], within: tuple[str, ...]) -> None:
    """Put each earlier phase's table in the place of its name."""
    if isinstance(name := fields.get("start"), str):
        if name in within:
            raise GraderError(f"recipe {name} starts from itself: {' -> '.join((*within, name))}")
        fields["start"], within = _read(name), (*within, name)
    if isinstance(fields.get("start"), dict):
        _read_starts(fields["start"], within)


def _read(name: str, within: tuple[str, ...] = ()) -> dict[str, Any]:
    """A file's values, laid over those of the recipe that it `extends`."""
    if name in within:
        raise GraderError(f"recipe {name} extends itself: {' -> '.join((*within, name))}")
    packaged = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = packaged.get(name, Path(name))
    if not path.is_file():
        raise GraderError(f"{name}: no such recipe; give a TOML file or one of {', '.join(packaged)}")
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise GraderError(f"{path}: not valid TOML in UTF-8 ({error})") from error
    base = _read(str(fields.pop("extends")), (*within, name)) if "extends" in fields else {}
    for key, value in fields.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        base[key] = base[key] | value if both_sections else value
    return base


def _override(fields: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    *sections, leaf = key.strip().split(".")
    for section in sections:
        fields = fields.setdefault(section, {}) if isinstance(fields, dict) else fields
    if not equals or not isinstance(fields, dict):
        raise GraderError(f"{override!r}: write an override as section.key=value")
    try:
        fields[leaf] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        fields[leaf] = text.strip()  # a bare word
