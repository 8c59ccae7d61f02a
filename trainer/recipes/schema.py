"""A recipe: everything that decides a training run, read from TOML."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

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
    gamma: float = Field(default=1.5, ge=0)
    margin: float = Field(default=0.5, ge=0)
    mix: tuple[float, float] = (1.5, 1.0)  # LMF's weights of LDAM and of focal loss
    weights: dict[Literal["main", "pvt", "cnn", "local", "state"], float] = {"main": 1.0}


class Optimiser(_Section):
    name: Literal["sgd", "adamw"] = "adamw"
    lr: float = Field(default=1e-3, gt=0)
    head_lr: float = Field(default=1.0, gt=0)  # of the layers after a `trunk`, as a multiple of `lr`
    momentum: float = 0.9
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["cosine", "step"] = "cosine"
    warmup_epochs: float = Field(default=0.0, ge=0)
    step_epochs: int = Field(default=10, gt=0)  # "step" divides the rate by 10 this often
    clip: float | None = None  # the gradient's largest norm
    average: float = Field(default=0.0, ge=0, lt=1)  # decay of the weights' moving average; 0 keeps none


Chance = Annotated[float, Field(ge=0, le=1)]


class Augmentation(_Section):
    side: int | None = Field(default=None, ge=32, le=1024)  # of a view, if not the preparation's size
    shift: bool = False  # move the crop anywhere in the picture
    min_area: float = Field(
        default=1.0, gt=0, le=1
    )  # zoom in, down to this share of the crop or, with `shift`, of the picture
    close_up: Chance = 0.0  # zoom in to between a third of that share and all of it
    stretch: float = Field(default=1.1, ge=1)  # the largest change of the crop's aspect ratio
    flip: Chance = 0.0  # left to right, and by itself top to bottom
    mirror: Chance = 0.0  # left to right only
    turn: bool = False  # by any angle
    randaugment: str | None = None
    jitter: float = Field(default=0.0, ge=0)
    erase: Chance = 0.0
    patchy: Chance = 0.0  # only a part of the view is kept, amid milder mucosa
    faded: Chance = 0.0  # MES 0 loses its vascular pattern, and counts as "0-1"
    stool: Chance = 0.0  # some stool is drawn in
    matt: Chance = 0.0  # glints are painted out
    enhance: Chance = 0.0  # the contrast of blood is raised, as processors do
    denoise: Chance = 0.0  # fine detail goes, as under a recorder's noise filter
    colour: Chance = 0.0  # another processor's colours
    scope: Chance = 0.0  # enhancement, uneven light, haze, fringes or grain
    clutter: Chance = 0.0  # a border, inset, instrument or text is drawn over the view
    video: Chance = 0.0  # video's softness, noise and compression
    unreadable: Chance = 0.2  # for a model with a gate: the view is an example for that instead


class Teacher(_Section):
    model: str = "vit_small_patch14_dinov2.lvd142m"  # a frozen vision transformer of timm's; "" for none
    bundle: str = ""  # teaches in the place of the start; it must not have seen the held-out stills
    pretrained: bool = True
    size: int = Field(default=196, ge=32, le=1024)  # of the transformer's input
    epochs: int = Field(default=10, gt=0)  # it grades this many epochs' views, and later epochs repeat them
    share: float = Field(default=0.9, gt=0, le=1)  # of a view's target; the rest is its label


class Recipe(_Section):
    model: dict[str, Any]  # arguments of `trainer.create_model`
    preparation: Preparation = Preparation()
    loss: Loss = Loss()
    optimiser: Optimiser = Optimiser()
    augmentation: Augmentation = Augmentation()
    teacher: Teacher | None = None
    epochs: int = Field(default=10, gt=0)
    batch: int = Field(default=32, gt=1)  # over all processes
    accumulate: int = Field(default=1, gt=0)  # pieces that a process cuts its share of a batch into
    max_steps: int | None = Field(default=None, gt=0)
    balance: float = Field(default=0.0, ge=0, le=1)  # 0 draws stills evenly, 1 draws grades evenly
    logit_bias: tuple[float, float, float, float] = (0, 0, 0, 0)  # added to the calibrated logits
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    seed: int = Field(default=0, ge=0)
    folds: int = Field(default=5, gt=1)  # where the data brings none
    keep: Literal["last", "best"] = "last"
    refit: bool = False  # the bundle comes from one more run, on all folds together
    shifts: bool = False  # evaluate under the fixed suite of shifts too
    start: "Recipe | None" = None  # trains this model on the same stills first; in a file, a table or a recipe's name
    anchor: float = Field(default=0.0, ge=0, lt=1)  # an earlier phase's share of the final weights
    anchor_to: Literal["first", "start"] = "first"  # that phase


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
    if first.teacher and not (first.teacher.model or first.teacher.bundle):
        raise GraderError(f"recipe {name}: a teacher needs a model, a bundle or a start")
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
        raise GraderError(
            f"{name}: no such recipe; give a TOML file or one of {', '.join(packaged)} (see CHANGELOG.md for others)"
        )
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise GraderError(f"{path}: not valid TOML in UTF-8 ({error})") from error
    base = _read(str(fields.pop("extends")), (*within, name)) if "extends" in fields else {}
    for key, value in fields.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        if key == "model" and both_sections and value.get("name", base[key].get("name")) != base[key].get("name"):
            base[key] = {"pretrained": base[key].get("pretrained", False)}  # another family has other options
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
