"""PHF³: pyramid hybrid feature fusion (Qi et al., 2022). Equation numbers are the paper's.

The paper gives the first patch embedding a stride of 3, which can't line up with ResNet's first stage; this uses
PVTv2's own 4.
"""

import torch
from torch import Tensor, nn

from streamer.errors import GraderError

from .base import MeanHead, Network, timm_model
from .sop import SOPHead


class Fusion(nn.Module):
    """The feature fusion module (section 3.4)."""

    def __init__(self, pvt: int, cnn: int) -> None:
        super().__init__()
        self.widths = [pvt, cnn]
        both = pvt + cnn
        self.g_fuse = nn.Sequential(nn.Conv2d(both, both, 1), nn.ReLU(), nn.Conv2d(both, both, 1), nn.ReLU())
        self.g_pvt, self.g_cnn = nn.Conv2d(pvt, pvt, 1, bias=False), nn.Conv2d(cnn, cnn, 1, bias=False)
        for back in (self.g_pvt, self.g_cnn):
            nn.init.normal_(back.weight, std=1e-3)  # the pretrained branches start almost undisturbed

    def forward(self, f_pvt: Tensor, f_cnn: Tensor) -> tuple[Tensor, Tensor]:
        m_pvt, m_cnn = self.g_fuse(torch.cat([f_pvt, f_cnn], 1)).split(self.widths, 1)  # (6)
        return f_pvt + self.g_pvt(m_pvt), f_cnn + self.g_cnn(m_cnn)


class PHF3(Network):
    """`branches` ("both", "pvt" or "cnn") and `sop_steps` (0 for average pooling) are the paper's ablations."""

    training_only = ("auxiliary",)

    def __init__(
        self, pvt: str, cnn: str, pretrained: bool | str = False, branches: str = "both", sop_steps: int = 8
    ) -> None:
        super().__init__()
        if branches not in ("both", "pvt", "cnn") or sop_steps < 0:
            raise GraderError(
                f"branches must be both, pvt or cnn and sop_steps 0 or more, not {branches!r} and {sop_steps}"
            )
        self.branches = nn.ModuleDict()
        widths = {}
        if branches != "cnn":
            net = timm_model(pvt, pretrained in (True, "pvt"), num_classes=0)
            self.branches["pvt"] = nn.ModuleList([nn.Sequential(net.patch_embed, net.stages[0]), *net.stages[1:]])
            widths["pvt"] = [stage["num_chs"] for stage in net.feature_info]
        if branches != "pvt":
            net = timm_model(cnn, pretrained in (True, "cnn"), num_classes=0)
            first = nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1)
            self.branches["cnn"] = nn.ModuleList([first, net.layer2, net.layer3, net.layer4])
            widths["cnn"] = [stage["num_chs"] for stage in net.feature_info[1:]]
        both = branches == "both"
        self.fusions = nn.ModuleList(Fusion(widths["pvt"][i], widths["cnn"][i]) for i in range(3 if both else 0))
        self.auxiliary = nn.ModuleDict({name: MeanHead(width[3]) for name, width in widths.items() if both})
        channels = sum(width[3] for width in widths.values())
        self.head = SOPHead(channels, sop_steps) if sop_steps else MeanHead(channels)

    def _last_stage(self, images: Tensor) -> list[Tensor]:
        maps = [images] * len(self.branches)
        for i, stages in enumerate(zip(*self.branches.values(), strict=True)):  # type: ignore[call-overload]
            maps = [stage(x) for stage, x in zip(stages, maps, strict=True)]
            if i < len(self.fusions):
                maps = list(self.fusions[i](*maps))
        return maps

    def features(self, images: Tensor) -> Tensor:
        return torch.cat(self._last_stage(images), 1)

    def outputs(self, images: Tensor) -> dict[str, Tensor]:
        maps = self._last_stage(images)
        auxiliary = {name: head(x) for (name, head), x in zip(self.auxiliary.items(), maps, strict=False)}
        return {"main": self.head(torch.cat(maps, 1)), **auxiliary}

    def stages(self) -> dict[str, nn.Module]:
        return {
            f"{name} {i}": stage
            for name, branch in self.branches.items()
            for i, stage in enumerate(branch.children(), 1)
        }
