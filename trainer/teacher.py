"""A frozen DINOv2's patch features of each clean still, for a small network to imitate from degraded views."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from streamer.errors import GraderError, describe
from streamer.files import replacing
from streamer.prepare import Preparation

from .data import Still
from .dataset import Prepared
from .models.base import Network, normalise
from .models.resnet_sop import TEACHER_CHANNELS

SIDE = 196  # 14 x 14 patches


@torch.no_grad()
def teacher_maps(
    name: str,
    stills: Sequence[Still],
    preparation: Preparation,
    folder: Path,
    device: torch.device,
    dtype: torch.dtype | None,
) -> dict[Still, Tensor]:
    """Each still's map, reduced to its principal components. It uses no grades, so all folds share it."""
    key = hashlib.sha256(repr((name, preparation, [still.path.name for still in stills])).encode()).hexdigest()[:12]
    cache = folder / f"teacher-{key}.safetensors"
    if not cache.exists():
        from transformers import AutoModel

        try:
            model = AutoModel.from_pretrained(name, use_safetensors=True).eval().to(device)
        except (OSError, ValueError) as error:
            raise GraderError(f"could not get the teacher {name}: {describe(error)[:200]}") from error
        batches = []
        for frames in tqdm(DataLoader(Prepared(stills, preparation), 16), "teacher", disable=None):
            images = normalise(frames.to(device), Network.mean, Network.std)
            with torch.autocast(device.type, dtype, enabled=dtype is not None):
                tokens = model(torch.nn.functional.interpolate(images, SIDE, mode="bilinear")).last_hidden_state
            batches.append(tokens[:, 1:].half().cpu())
        with replacing(cache) as temporary:
            save_file({"maps": _principal_components(batches)}, temporary)
    return dict(zip(stills, load_file(cache)["maps"], strict=True))


def _principal_components(batches: list[Tensor]) -> Tensor:
    sample = torch.cat([batch[:, ::7].flatten(0, 1) for batch in batches]).float()
    variances, directions = torch.linalg.eigh(sample.T.cov())
    # Half-way whitening: the leading components, which mostly tell position and lighting, must not drown the rest.
    basis = directions[:, -TEACHER_CHANNELS:] / variances[-TEACHER_CHANNELS:].clamp(min=1e-6) ** 0.25
    maps = torch.cat([(batch.float() - sample.mean(0)) @ basis for batch in batches])
    return (maps / maps.std()).mT.unflatten(2, (SIDE // 14, SIDE // 14)).half().contiguous()
