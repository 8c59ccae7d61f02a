"""Stand-ins for a GPU, which keep the rules that the real ones document and compute on the CPU.

`Cuda` is streams and graph capture, `TensorRT` the library, and `CardFrame` a frame that NVDEC left on the card.
"""

import json
import threading
import weakref
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import onnx
import torch
from torch.overrides import TorchFunctionMode

from streamer.model.backends.onnx import onnxruntime

CARD = "Pretend card"


class Cuda:
    """A graph records what is enqueued during its capture, and replays it on the same memory."""

    def __init__(self, monkeypatch):
        self.on_card, self.replays = weakref.WeakValueDictionary(), 0
        self._thread, handles = threading.local(), count(1)
        self._default = self._stream(0)
        for name, value in {
            "is_available": lambda: True,
            "get_device_name": lambda: CARD,
            "get_device_capability": lambda: (9, 0),
            "synchronize": lambda: None,
            "graph_pool_handle": object,
            "Stream": lambda: self._stream(next(handles)),
            "current_stream": self.current_stream,
            "stream": self._within,
            "CUDAGraph": self._graph,
            "graph": self._capture,
        }.items():
            monkeypatch.setattr(torch.cuda, name, value)
        for name in ("empty", "zeros"):
            monkeypatch.setattr(torch, name, self._allocating(getattr(torch, name)))
        for module in ("streamer.model.backends", "streamer._cli.doctor"):
            monkeypatch.setattr(f"{module}.has_gpu", lambda: True)
        monkeypatch.setattr("streamer.model.backends.torch.move_to_device_pass", lambda program, device: program)

    def current_stream(self):
        return getattr(self._thread, "stream", self._default)

    @property
    def capturing(self):
        return self.current_stream().steps is not None

    def launch(self, work):
        self.current_stream().steps.append(work) if self.capturing else work()

    def _allocating(self, make):
        def allocate(*shape, device=None, pin_memory=False, **options):
            tensor = make(*shape, device="cpu" if device == "cuda" else device, **options)
            if device == "cuda":
                self.on_card[tensor.data_ptr()] = tensor
            return tensor

        return allocate

    @staticmethod
    def _stream(handle):
        def synchronize():
            assert stream.steps is None, "a stream that is being captured can't be waited for"

        stream = SimpleNamespace(cuda_stream=handle, steps=None, synchronize=synchronize, wait_stream=lambda _: None)
        return stream

    @contextmanager
    def _within(self, stream):
        before, self._thread.stream = self.current_stream(), stream
        try:
            yield
        finally:
            self._thread.stream = before

    def _graph(self):
        def replay():
            assert self.current_stream() is graph.stream
            self.replays += 1
            for step in graph.steps:
                step()

        graph = SimpleNamespace(steps=[], replay=replay)
        return graph

    @contextmanager
    def _capture(self, graph, pool, stream, capture_error_mode):
        assert stream.cuda_stream, "the default stream can't be captured"
        graph.stream, stream.steps = stream, graph.steps
        try:
            with self._within(stream), _Recording(graph.steps):
                yield
        finally:
            stream.steps = None


class _Recording(TorchFunctionMode):
    def __init__(self, steps):
        super().__init__()
        self._steps = steps

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        def tensors(result):
            return [
                each for each in (result if isinstance(result, tuple | list) else [result]) if torch.is_tensor(each)
            ]

        def again():
            for kept, new in zip(tensors(result), tensors(function(*arguments, **(keywords or {}))), strict=True):
                if kept.data_ptr() != new.data_ptr():
                    kept.copy_(new)

        if tensors(result := function(*arguments, **(keywords or {}))):
            self._steps.append(again)
        return result


class TensorRT:
    """The module. A call that is named in `failing` reports failure in the way that the library does."""

    __version__, float32 = "0.double", "float32"
    NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
    BuilderFlag = SimpleNamespace(REQUIRE_USER_ALLOCATION="user allocation")
    ExecutionContextAllocationStrategy = SimpleNamespace(USER_MANAGED="user managed")
    DynamicShapesKernelSpecializationStrategy = SimpleNamespace(EAGER="eager")

    def __init__(self, cuda, rtx):
        self.cuda, self.rtx, self.failing, self.capturable = cuda, rtx, set(), True
        self.builds, self.contexts, self.kernels_read, self.spoil = 0, [], [], lambda outputs: outputs

    def Builder(self, logger):
        return _Builder(self)

    def OnnxParser(self, network, logger):
        return SimpleNamespace(parse=lambda graph: network.append(graph) or True)

    def Runtime(self, logger):
        if "Runtime" in self.failing:
            raise TypeError("pybind11::init(): factory function returned nullptr")
        return SimpleNamespace(
            deserialize_cuda_engine=lambda plan: _Engine(self, plan) if plan.startswith(b'{"profiles') else None
        )


class _Builder:
    def __init__(self, trt):
        self._trt = trt

    def create_network(self, flags):
        assert flags == 1 << TensorRT.NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return []

    def create_optimization_profile(self):
        shapes = {}
        return SimpleNamespace(shapes=shapes, set_shape=lambda name, *three: shapes.update({name: three}))

    def create_builder_config(self):
        profiles, flags = [], []
        config = SimpleNamespace(
            profiles=profiles,
            flags=flags,
            add_optimization_profile=lambda profile: profiles.append(profile.shapes) or len(profiles) - 1,
        )
        if self._trt.rtx:
            config.set_flag = flags.append
        else:
            timings = SimpleNamespace(serialize=lambda: b"timings")
            config.create_timing_cache, config.get_timing_cache = lambda known: timings, lambda: timings
            config.set_timing_cache = lambda cache, ignore_mismatch: True
        return config

    def build_serialized_network(self, network, config):
        self._trt.builds += 1
        if "build_serialized_network" in self._trt.failing:
            return None
        return json.dumps({"profiles": config.profiles, "flags": config.flags}).encode() + b"\n" + network[0]


class _Engine:
    device_memory_size_v2 = 4096

    def __init__(self, trt, plan):
        header, _, graph = plan.partition(b"\n")
        self.trt, self.built = trt, json.loads(header)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        parts = onnx.load_from_string(graph).graph
        self.input, self.outputs = parts.input[0].name, {each.name: each.type.tensor_type for each in parts.output}
        self._names = sorted([self.input, *self.outputs])  # TensorRT promises no order
        self.num_io_tensors, self.get_tensor_name = len(self._names), self._names.__getitem__

    def get_tensor_dtype(self, name):
        return "float32" if self.outputs[name].elem_type == onnx.TensorProto.FLOAT else "another"

    def create_runtime_config(self):
        assert self.trt.rtx, "TensorRT 10.12's has none of these settings"
        return _RuntimeConfig(self.trt)

    def create_execution_context(self, options):
        if "create_execution_context" in self.trt.failing:
            return None
        self.trt.contexts.append(context := _Context(self, options))
        return context


class _RuntimeConfig:
    __slots__ = ("_trt", "allocation", "dynamic_shapes_kernel_specialization_strategy")  # a misspelling fails

    def __init__(self, trt):
        self._trt, self.allocation, self.dynamic_shapes_kernel_specialization_strategy = trt, "static", "lazy"

    def set_execution_context_allocation_strategy(self, strategy):
        self.allocation = strategy

    def create_runtime_cache(self):
        return SimpleNamespace(serialize=lambda: b"kernels", deserialize=self._trt.kernels_read.append)

    def set_runtime_cache(self, cache):
        return "set_runtime_cache" not in self._trt.failing


class _Context:
    def __init__(self, engine, options):
        self._engine, self._trt = engine, engine.trt
        assert (options.allocation if self._trt.rtx else options) == "user managed"
        self._eager = self._trt.rtx and options.dynamic_shapes_kernel_specialization_strategy == "eager"
        self.profile, self.shape, self.memory, self.stream, self._addresses = 0, None, None, None, {}
        self._warm = self._asked = self.captured = False

    @property
    def tuned_for(self):
        return tuple(self._engine.built["profiles"][self.profile][self._engine.input][1])

    def set_optimization_profile_async(self, profile, stream):
        assert not self.captured
        self.profile, self.stream, self.shape = profile, stream, None  # a change of profile forgets the shapes
        return profile < len(self._engine.built["profiles"]) and self._works("set_optimization_profile_async")

    def set_input_shape(self, name, shape):
        assert not self.captured
        low, _, high = self._engine.built["profiles"][self.profile][name]
        self.shape, self._warm = shape, False
        return all(a <= n <= b for a, n, b in zip(low, shape, high, strict=True)) and self._works("set_input_shape")

    def get_tensor_shape(self, name):
        assert self.shape, "an output's shape is unknown until the input's is set"
        return (self.shape[0], *(dim.dim_value for dim in self._engine.outputs[name].shape.dim[1:]))

    def set_device_memory(self, address, size):
        assert self._engine.device_memory_size_v2 <= size <= self._at(address).nbytes
        assert all(each.stream == self.stream for each in self._trt.contexts if each.memory == address), (
            "contexts that may run at once can't share their memory"
        )
        self.memory = address

    def set_tensor_address(self, name, address):
        assert not self.captured and address not in self._addresses.values()
        expected = (
            (self.shape, torch.uint8) if name == self._engine.input else (self.get_tensor_shape(name), torch.float)
        )
        assert (tuple(self._at(address).shape), self._at(address).dtype) == expected
        self._addresses[name] = address
        return self._works("set_tensor_address")

    def is_stream_capturable(self, stream):
        assert self._trt.rtx and stream == self.stream
        self._asked = True
        return self._trt.capturable and "user allocation" in self._engine.built["flags"]

    def execute_async_v3(self, stream):
        cuda = self._trt.cuda
        assert 0 != stream == self.stream == cuda.current_stream().cuda_stream
        assert self.memory and self._addresses.keys() == {self._engine.input, *self._engine.outputs}
        if cuda.capturing:
            assert self._warm, "it must run once after a change of shape"
            assert not self._trt.rtx or (self._eager and self._asked and self._trt.capturable)
            self.captured = True
        self._warm = True
        cuda.launch(self._compute)
        return self._works("execute_async_v3")

    def _compute(self):
        self._at(self.memory)
        frames = self._at(self._addresses[self._engine.input]).numpy()
        outputs = self._trt.spoil(self._engine.session.run(None, {self._engine.input: frames}))
        for name, output in zip(self._engine.outputs, outputs, strict=True):
            self._at(self._addresses[name]).numpy()[:] = output

    def _at(self, address):
        """The start of a live allocation, which torch aligns as TensorRT needs."""
        assert address in self._trt.cuda.on_card, "no memory on the card starts there, or it was freed"
        return self._trt.cuda.on_card[address]

    def _works(self, call):
        return call not in self._trt.failing


class CardFrame:
    """Its planes go to torch by DLPack, as the card's do. Its pixels can be had only by downloading it."""

    format = SimpleNamespace(name="cuda")

    def __init__(self, frame):
        self._frame, self.sw_format, self.downloads = frame, frame.format, 0
        self.planes = [SimpleNamespace(__dlpack__=plane.__dlpack__) for plane in frame.planes]

    def __getattr__(self, name):
        return getattr(self._frame, name)

    def reformat(self, format):
        assert format == self.sw_format.name
        self.downloads += 1
        return self._frame
