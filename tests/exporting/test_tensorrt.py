"""`open_tensorrt` against a double that checks the order, shapes and addresses of its calls."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from exporting.card_doubles import CARD, TensorRT

from export.frames import synthetic_frames
from streamer import GraderError
from streamer._cli.main import main
from streamer.model.backends import engines, open_backend
from streamer.model.backends.base import SIZES
from streamer.model.backends.builds import Patience
from streamer.model.backends.cuda import LANES
from streamer.model.bundle import ONNX

RTX = "tensorrt-rtx"


@pytest.fixture
def no_torch_backend(monkeypatch):
    def open_torch(*_):
        raise Exception("a bare one, as torch-tensorrt's import raises")

    monkeypatch.setattr("streamer.model.backends.torch.open_torch", open_torch)


@pytest.mark.parametrize("name", ["tensorrt", RTX])
def test_any_number_of_frames_from_several_threads(name, install, cuda, small):
    trt = install(name)
    backend, _ = open_backend(small, name)
    gc.collect()  # the double notices memory that was freed
    assert (backend.name, backend.precision, backend.device) == (name, "fp16", CARD)
    assert sorted(each.shape[0] for each in trt.contexts) == sorted(SIZES * LANES)
    assert all(each.captured and each.tuned_for == each.shape for each in trt.contexts)
    frames = synthetic_frames(small.preparation, 7)
    expected = open_backend(small, "onnx-fp32")[0](frames)
    rows = [np.random.default_rng(count).integers(7, size=count) for count in (1, 1, 3, 32, 33, 1)]
    calls = [frames[each] for each in rows[:-2]] + [torch.tensor(frames[each]) for each in rows[-2:]]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(backend, calls))
    for chosen, outputs in zip(rows, results, strict=True):
        for output, wanted in zip(outputs, expected, strict=True):
            assert output == pytest.approx(wanted[chosen], rel=0.02, abs=0.01)


def test_an_engine_that_cant_be_captured_runs_without_a_graph(install, cuda, small):
    install(RTX).capturable = False
    frames = synthetic_frames(small.preparation, 2)
    expected = open_backend(small, "onnx-fp32")[0](frames).probabilities
    assert open_backend(small, RTX)[0](frames).probabilities == pytest.approx(expected, abs=0.01) and not cuda.replays


def test_builds_are_announced_kept_and_replaced_when_damaged(install, small, cache, caplog):
    trt, files = install(RTX), set(small.folder.iterdir())
    for _ in range(2):
        open_backend(small, RTX)
    assert trt.builds == caplog.text.count("Building a TensorRT-RTX engine") == 1 and trt.kernels_read == [b"kernels"]
    next(cache.glob("*.engine")).write_bytes(b"damaged")
    open_backend(small, RTX)
    assert trt.builds == 2 and set(small.folder.iterdir()) == files


def test_an_engines_name_changes_with_the_graph_the_version_and_the_gpu(install, small, monkeypatch):
    trt, names = install(RTX), {engines.engine_name(small, RTX, gpu) for gpu in ("card", "other card")}
    trt.__version__ = "99"
    names.add(engines.engine_name(small, RTX, "card"))
    monkeypatch.setitem(small.files, ONNX["fp16"], "another graph")
    assert len(names | {engines.engine_name(small, RTX, "card")}) == 4


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("Runtime", "can't start: TypeError"),
        ("build_serialized_network", "could not build an engine"),
        *(
            (call, f"{call} failed")
            for call in """set_runtime_cache create_execution_context set_optimization_profile_async set_input_shape
            set_tensor_address execute_async_v3""".split()
        ),
    ],
)
def test_a_failure_is_an_error_by_name_and_a_reason_under_auto(call, reason, install, small, no_torch_backend):
    install(RTX).failing.add(call)
    with pytest.raises(GraderError, match=reason):
        open_backend(small, RTX)
    backend, why = open_backend(small)
    assert backend.device == "CPU" and reason in why and "Exception: a bare one" in why


def test_an_engine_that_is_wrong_at_a_full_batch_is_passed_over(install, small):
    install("tensorrt").spoil = lambda outputs: [np.roll(each, 1, 0) for each in outputs]
    install(RTX)
    backend, why = open_backend(small)
    assert backend.name == RTX and "disagrees with the FP32 reference at batch 32" in why


def test_a_short_job_builds_no_engine(install, small):
    trt = install(RTX)
    backend, why = open_backend(small, patience=(patience := Patience(1)))
    assert (backend.device, trt.builds) == ("CPU", 0) and "left to a longer job" in why and patience.wanted_s > 1


def test_the_doctor_reports_every_kind_of_failure(install, small, no_torch_backend, capsys):
    install("tensorrt").failing.add("Runtime")
    install(RTX)
    assert main(["--doctor", "--model", str(small.folder)]) == 0
    lines = capsys.readouterr().out
    assert "TypeError" in lines and "a bare one" in lines and f"ok  tensorrt-rtx   fp16 on {CARD}" in lines


def test_the_double_has_no_name_that_the_library_lacks(install, small):
    real, trt = pytest.importorskip("tensorrt_rtx"), install(RTX)
    open_backend(small, RTX)
    context = trt.contexts[0]
    for double, original, own in (
        (TensorRT, real, ()),
        (type(context), real.IExecutionContext, ("tuned_for",)),
        (type(context._engine), real.ICudaEngine, ()),
        (type(context._engine.create_runtime_config()), real.IRuntimeConfig, ("allocation",)),
    ):
        assert {name for name in vars(double) if name[0] != "_"} - set(own) <= set(dir(original))
    for name, members in vars(TensorRT).items():
        if name.endswith(("Flag", "Strategy")):
            assert vars(members).keys() <= getattr(real, name).__members__.keys()
