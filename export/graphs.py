"""Trace a deployed model to a torch program or an ONNX graph, with a dynamic batch."""

import logging
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from streamer.files import replacing
from streamer.model.backends.base import MAX_BATCH
from streamer.model.bundle import INPUT

from .deploy import Deployed

if TYPE_CHECKING:
    import onnx

FEATURES = "features"  # the tensor between trunk and head


def to_program(model: Deployed) -> torch.export.ExportedProgram:
    batch = torch.export.Dim("batch", min=1, max=MAX_BATCH)
    program = torch.export.export(model, (model.example(),), dynamic_shapes=({0: batch},))
    program.example_inputs = None  # they would be pickled
    return program


def save_program(program: torch.export.ExportedProgram, path: Path) -> None:
    with replacing(path) as temporary:
        torch.export.save(program, temporary)


class _WithFeatures(nn.Module):
    def __init__(self, model: Deployed) -> None:
        super().__init__()
        self.model = model

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        features = self.model.network.features(images := self.model.images(frames))
        return *self.model.grade(images, features), features


def to_onnx(model: Deployed) -> "onnx.ModelProto":
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _WithFeatures(model).eval(),
            (model.example(),),
            input_names=[INPUT],
            output_names=[*model.outputs, FEATURES],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=20,  # LayerNormalization and Gelu are one node each
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    graph.value_info.append(graph.output.pop())  # an output only so that it got its name
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return proto
