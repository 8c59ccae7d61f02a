"""ONNX Runtime on the CPU, INT8 or FP32."""

import os
from pathlib import Path

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
import onnxruntime

from streamer.machine import cores
from streamer.model.bundle import INPUT, ONNX, Bundle
from streamer.pixels import Pixels

from . import require
from .base import Outputs


class Session:
    _spins = True  # idle threads wait busily within a run, which is a few percent faster when the cores are free

    def __init__(self, graph: Path | bytes, threads: int | None = None, optimise: bool = True) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or min(cores(), 8)
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(self._spins)))
        options.add_session_config_entry("session.force_spinning_stop", "1")  # never between runs
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, frames: Pixels) -> Outputs:
        return Outputs.of(*self._session.run(None, {INPUT: frames}))


class OnnxBackend(Session):
    name, device, batch = "onnx", "CPU", 2
    _spins = False  # it shares the cores with the decoder

    def __init__(self, bundle: Bundle, precision: str | None = None, threads: int | None = None) -> None:
        integer = bundle.cpu_precision == "int8" and ONNX["int8"] in bundle.files
        self.precision = precision or ("int8" if integer else "fp32")
        require(bundle, ONNX[self.precision], "onnx")
        super().__init__(bundle.path(ONNX[self.precision]), threads)
        self(np.zeros((1, bundle.preparation.size, bundle.preparation.size, 3), np.uint8))
