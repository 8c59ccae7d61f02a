"""CoAtNet (Dai et al., 2021), fine-tuned with its early stages frozen as in the CoAtNet paper on LIMUC."""

from typing import Any

from .baseline import Baseline

# Only timm's `_rw_` variants have pretrained weights.
_WEIGHTS = ("sw_in1k", "sw_in1k", "sw_in12k_ft_in1k", "sw_in12k")


def coatnet(level: int, pretrained: bool = False, frozen_stages: int = 2, **options: Any) -> Baseline:
    """`frozen_stages` counts from the stem, S0."""
    model = Baseline(f"coatnet_{level}_rw_224.{_WEIGHTS[level]}", pretrained, **options)
    model.freeze([model.net.stem, *model.net.stages][:frozen_stages])
    return model
