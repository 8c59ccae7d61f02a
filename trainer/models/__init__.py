"""The model families, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from streamer.errors import GraderError

from .base import Network
from .baseline import Baseline
from .coatnet import coatnet
from .efficientnet_lite import EfficientNetLiteSOP
from .efficientnet_sop import EfficientNetSOP
from .phf3 import PHF3
from .resnet_sop import ResNetSOP

_FAMILIES: dict[str, Callable[..., Network]] = {
    "phf3": partial(PHF3, "pvt_v2_b4.in1k", "resnet50.a1_in1k"),
    "phf3_small": partial(PHF3, "pvt_v2_b0.in1k", "resnet18.a1_in1k"),
    "resnet18_sop": ResNetSOP,
    "efficientnet_lite_sop": EfficientNetLiteSOP,
    "efficientnet_sop": EfficientNetSOP,
    **{f"coatnet_{level}": partial(coatnet, level) for level in range(4)},
}
_NAMED_STARTS = {"phf3": ("cnn", "pvt"), "phf3_small": ("cnn", "pvt"), "resnet18_sop": ("timm",)}


def build(name: str, pretrained: bool | str = False, **options: Any) -> Network:
    named = _NAMED_STARTS.get(name, ())
    if isinstance(pretrained, str) and pretrained not in named:
        raise GraderError(f"pretrained must be {' or '.join(('true', 'false', *named))} for {name}, not {pretrained!r}")
    try:
        return _FAMILIES.get(name, partial(Baseline, name))(pretrained=pretrained, **options)
    except TypeError as error:
        raise GraderError(f"model {name}: {error}") from error
