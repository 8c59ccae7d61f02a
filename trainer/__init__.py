"""Train Mayo graders: `python -m trainer`, or `trainer.create_model` for a bare network."""

from typing import TYPE_CHECKING, Any

from streamer.errors import needs

if TYPE_CHECKING:
    from .models.base import Network

__all__ = ["create_model"]


def create_model(name: str, pretrained: bool | str = False, **options: Any) -> "Network":
    """`phf3`, `phf3_small`, `coatnet_0` to `coatnet_3`, `efficientnet_lite_sop`, `efficientnet_sop`,
    `resnet18_sop`, or any timm model.

    In eval mode the model maps normalised N x 3 x H x W images to N x 4 logits. For PHF³, `pretrained` may also
    name the one branch to load: "cnn" or "pvt". A failed download is an error.
    """
    with needs("train"):
        from .models import build
    return build(name, pretrained, **options)
