"""A trained network as it is deployed: uint8 frames in; the `OUTPUTS` of its bundle out."""

from collections import Counter
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import RelPosBias, RelPosMlp
from timm.models.maxxvit import Attention2d
from timm.models.pvt_v2 import MlpWithDepthwiseConv
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from streamer.model.backends.base import Outputs
from streamer.model.bundle import OUTPUTS, Bundle
from streamer.pixels import Pixels
from trainer.models.base import normalise
from trainer.models.efficientnet_lite import FixedNormConv
from trainer.models.sop import SOPHead
from trainer.models.weights import load_network


class Deployed(nn.Module):
    """As constructed it is the FP32 reference; `optimised` rewrites it for a graph."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        self.network, self.familiarity = load_network(bundle)
        self.outputs = OUTPUTS if bundle.has_gate else OUTPUTS[:-1]
        self.side, self.dtype = bundle.preparation.size, torch.float32
        self.mean, self.std, self.bias, self.temperature = (
            nn.Buffer(torch.tensor(values, dtype=torch.float32))
            for values in (
                [self.network.mean] * self.side,  # a whole row: ONNX Runtime is slow three values at a time
                [self.network.std] * self.side,
                bundle.calibration["bias"],
                bundle.calibration["temperature"],
            )
        )
        self.eval().requires_grad_(False)

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        return self.grade(images := self.images(frames), self.network.features(images))

    def images(self, frames: Tensor) -> Tensor:
        return normalise(frames, self.mean, self.std).to(self.dtype)

    def grade(self, images: Tensor, features: Tensor) -> tuple[Tensor, ...]:
        heat = self.network.head.heat(features).float() / self.temperature
        embedding, states = self.network.as_map(features).float().mean((2, 3)), self.network.states(images, features)
        outputs = (heat.sum((2, 3)) + self.bias).softmax(1), heat, self.familiarity(embedding), embedding
        return outputs if states is None else (*outputs, states.float().softmax(1))

    @torch.no_grad()
    def run(self, frames: Pixels) -> Outputs:
        return Outputs.of(*(output.cpu().numpy() for output in self(torch.tensor(frames, device=self.bias.device))))

    def example(self) -> Tensor:
        return torch.zeros((2, self.side, self.side, 3), dtype=torch.uint8)

    def optimised(self, half: bool = False) -> "Deployed":
        """Drop the training heads, fold the batch norms, and fuse the SOP and the attention, in place.

        `half` makes the network FP16. The SOP's centring, norm and iteration stay FP32, as does all after the head.
        """
        for name in self.network.training_only:
            setattr(self.network, name, nn.ModuleDict())
        _fold_batch_norms(self, self.example())
        for name, module in reversed(list(self.named_modules())):  # a module's parts before the module
            if isinstance(module, SOPHead):
                module.fuse()
            elif isinstance(module, FixedNormConv):
                self.set_submodule(name, module.fused())
            elif isinstance(module, RelPosBias | RelPosMlp):
                self.set_submodule(name, _PositionBias(module.get_bias().detach()))
            elif isinstance(module, MlpWithDepthwiseConv):
                self.set_submodule(name, _ConvolutionalMlp(module))
            elif isinstance(module, Attention2d) and isinstance(module.rel_pos, _PositionBias):
                self.set_submodule(name, _TokenAttention(module))
            elif isinstance(module, nn.AdaptiveAvgPool2d) and module.output_size in (1, (1, 1)):
                self.set_submodule(name, _GlobalMean())
        if half:
            self.network.half()
            self.dtype = torch.float16
        return self.requires_grad_(False)


class _PositionBias(nn.Module):
    """CoAtNet's relative attention bias, looked up once."""

    def __init__(self, bias: Tensor) -> None:
        super().__init__()
        self.bias = nn.Buffer(bias)

    def get_bias(self) -> Tensor:
        return self.bias

    def forward(self, attention: Tensor, shared_rel_pos: None = None) -> Tensor:
        return attention + self.bias


class _TokenAttention(nn.Module):
    """CoAtNet's attention on tokens, which is how a channels-last map lies in memory.

    A GPU's fused FP16 kernels need the last axis of the queries, keys, values and bias to be dense. Otherwise torch
    silently multiplies matrices in FP32. The bias has three axes so that no change of memory format can reorder it.
    """

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.heads, self.head_first = attention.num_heads, attention.head_first
        self.qkv, self.proj = self._linear(attention.qkv), self._linear(attention.proj)
        self.bias = nn.Buffer(attention.rel_pos.get_bias()[0].contiguous())

    @staticmethod
    def _linear(conv: nn.Conv2d) -> nn.Linear:
        linear = nn.Linear(conv.in_channels, conv.out_channels, device="meta")
        linear.weight = nn.Parameter(conv.weight.detach().flatten(1))
        linear.register_parameter("bias", None if conv.bias is None else nn.Parameter(conv.bias.detach()))
        return linear

    def forward(self, features: Tensor, shared_rel_pos: None = None) -> Tensor:
        qkv = self.qkv(features.flatten(2).mT)
        if self.head_first:
            parts = qkv.unflatten(2, (self.heads, 3, -1)).unbind(3)
        else:
            parts = qkv.unflatten(2, (3, self.heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        attended = F.scaled_dot_product_attention(query, key, value, self.bias[None])
        return self.proj(attended.transpose(1, 2).flatten(2)).mT.unflatten(2, features.shape[2:])


class _GlobalMean(nn.Module):
    """On a channels-last map, adaptive pooling becomes an `as_strided`, which torch-tensorrt can't convert."""

    def forward(self, features: Tensor) -> Tensor:
        return features.mean((2, 3), keepdim=True)


class _ConvolutionalMlp(nn.Module):
    """PVT's feed-forward block as convolutions, so that its wide hidden tensor is never transposed."""

    def __init__(self, mlp: MlpWithDepthwiseConv) -> None:
        super().__init__()
        self.steps = nn.Sequential(self._pointwise(mlp.fc1), mlp.relu, mlp.dwconv, mlp.act, self._pointwise(mlp.fc2))

    @staticmethod
    def _pointwise(linear: nn.Linear) -> nn.Conv2d:
        conv = nn.Conv2d(linear.in_features, linear.out_features, 1, device="meta")
        conv.weight, conv.bias = nn.Parameter(linear.weight.detach()[..., None, None]), linear.bias
        return conv

    def forward(self, tokens: Tensor, feat_size: list[int]) -> Tensor:
        return self.steps(tokens.mT.unflatten(2, feat_size)).flatten(2).mT


class _Affine(nn.Module):
    def __init__(self, norm: Any) -> None:
        super().__init__()
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.scale = nn.Buffer(scale.detach()[:, None, None])
        self.shift = nn.Buffer((norm.bias - norm.running_mean * scale).detach()[:, None, None])

    def forward(self, features: Tensor) -> Tensor:
        return features * self.scale + self.shift


def _fold_batch_norms(model: Deployed, example: Tensor) -> None:
    """Into the convolution before, where nothing else reads that one's output; otherwise to a scale and a shift."""
    made_by: dict[Any, nn.Conv2d] = {}
    reads: dict[nn.Module, Any] = {}

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        if type(module) is nn.Conv2d:
            made_by[output.grad_fn] = module
        elif isinstance(module, nn.BatchNorm2d) and module.affine and module.track_running_stats:
            reads[module] = inputs[0].grad_fn

    hooks = [module.register_forward_hook(note) for module in model.modules()]
    with torch.enable_grad():
        readers = _readers(model.requires_grad_(True)(example)[1].grad_fn)
    for hook in hooks:
        hook.remove()
    for name, norm in [(name, module) for name, module in model.named_modules() if module in reads]:
        steps: list[nn.Module] = [_Affine(norm)]
        if (conv := made_by.get(reads[norm])) and readers[reads[norm]] == 1:
            statistics: Any = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
            steps = []
        model.set_submodule(name, nn.Sequential(*steps, *norm.children()))  # timm's norms hold their activation


def _readers(root: Any) -> Counter[Any]:
    """How many operations read each result, from the autograd graph."""
    readers: Counter[Any] = Counter()
    waiting = [root]
    while waiting:
        for node, _ in waiting.pop().next_functions:
            readers[node] += 1
            if node is not None and readers[node] == 1:
                waiting.append(node)
    return readers
