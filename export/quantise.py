"""INT8 for the CPU: the trunk's convolutions and linear layers, calibrated on real frames. The head stays FP32."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import streamer.model.backends.onnx  # noqa: F401  (turns ONNX Runtime's telemetry off before it loads)

# isort: split
from onnxruntime import quantization

from streamer.model.bundle import INPUT
from streamer.pixels import Pixels

from .graphs import FEATURES

_WIDE = 96  # channels
# This share of the convolutions stays FP32. Rounding there loses fine detail, and mild colitis then looks healthy.
_EARLY = 0.375


class _Frames(quantization.CalibrationDataReader):
    def __init__(self, frames: Pixels) -> None:
        self._batches = ({INPUT: frames[at : at + 2]} for at in range(0, len(frames), 2))

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._batches, None)


def quantise(graph: onnx.ModelProto, frames: Pixels, sparing: bool = False) -> bytes:
    """`sparing` is for a network of narrow layers, whose channels differ too much in range to share one scale."""
    logging.disable(logging.WARNING)  # it advises a preprocessing step that the exporter has done
    try:
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
            onnx.save(graph, source)
            quantization.quantize_static(
                source,
                target,
                _Frames(frames),
                nodes_to_quantize=_chosen(graph.graph, sparing),
                per_channel=True,
                reduce_range=True,  # with 8-bit weights, AVX2's 16-bit sums saturate
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                extra_options={
                    "CalibMovingAverage": True,  # the mean of the batches' extremes: one outlier can't coarsen all
                    "OpTypesToExcludeOutputQuantization": ["MatMul"],
                },
            )
            return _rounded_again(onnx.load(target), graph).SerializeToString()
    finally:
        logging.disable(logging.NOTSET)


def _rounded_again(quantised: onnx.ModelProto, original: onnx.ModelProto) -> onnx.ModelProto:
    """Round each convolution kernel so that its errors cancel.

    Activations are positive and smooth, so the errors of nearest rounding add up to a bias, which at 7 bits is most
    of the loss. The weights that were closest to rounding the other way are flipped until the kernel's sum is right.
    """
    weights = {tensor.name: tensor for tensor in original.graph.initializer}
    tensors = {tensor.name: tensor for tensor in quantised.graph.initializer}
    for name, tensor in weights.items():
        if len(tensor.dims) != 4 or (stored := tensors.get(f"{name}_quantized")) is None:
            continue
        exact = numpy_helper.to_array(tensor) / numpy_helper.to_array(tensors[f"{name}_scale"]).reshape(-1, 1, 1, 1)
        kernel = exact[0, 0].size if exact[0, 0].size > 1 else exact[0].size  # 1 x 1: the whole filter
        rows = exact.reshape(-1, kernel)
        floor = np.floor(rows)
        rank = np.argsort(np.argsort(floor - rows, 1), 1)
        rounded = floor + (rank < (rows - floor).sum(1, keepdims=True).round())
        stored.CopyFrom(
            numpy_helper.from_array(rounded.clip(-64, 64).astype(np.int8).reshape(exact.shape), stored.name)
        )
    return quantised


def _chosen(graph: onnx.GraphProto, sparing: bool) -> list[str]:
    """Layers with weights, and the cheap steps between convolutions. A transformer's residual stream stays FP32."""
    needed, trunk = {FEATURES}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            trunk.append(node)
    weights, integer, chosen = {tensor.name: tensor.dims for tensor in graph.initializer}, set[str](), []
    if sparing:
        return [node.name for node in trunk if node.op_type == "Conv" and min(weights[node.input[1]][:2]) >= _WIDE]
    for node in reversed(trunk):
        inputs = node.input[:1] if node.op_type == "Clip" else node.input
        follows = node.op_type in ("Relu", "Clip", "MaxPool", "Add") and integer.issuperset(inputs)
        if follows or node.op_type == "Conv":
            integer.update(node.output)
        if follows or (node.op_type in ("Conv", "MatMul") and node.input[1] in weights):
            chosen.append(node.name)
    convolutions = [node.name for node in reversed(trunk) if node.op_type == "Conv"]
    return chosen[chosen.index(convolutions[int(_EARLY * len(convolutions))]) :] if convolutions else chosen
