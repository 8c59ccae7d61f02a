"""For a machine with an NVIDIA GPU: UC_GRADER_REQUIRE=gpu pytest tests/exporting/test_gpu.py

The `torch` backend's tests need only torch, timm, NumPy, OpenCV and pytest.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.export.passes import move_to_device_pass
from torch.nn.attention import SDPBackend, sdpa_kernel

from export.deploy import Deployed
from export.frames import extreme_frames, synthetic_frames
from export.graphs import to_program
from export.targets import export_engine
from export.untrained import untrained_bundle
from streamer.model.backends import compilers, open_backend
from streamer.model.bundle import Bundle
from trainer.models.sop import SOPHead

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("backend", ["torch", "tensorrt", "tensorrt-rtx"])
@pytest.mark.parametrize("model", ["default", "phf3", "coatnet_2"])
def test_the_backend_contract(model, backend, tmp_path):
    bundle = Bundle.load().copy_to(tmp_path) if model == "default" else untrained_bundle(model, tmp_path)
    if backend != "torch":
        pytest.importorskip(backend.replace("-", "_"))
        export_engine(bundle, None, backend)
    runner, why = open_backend(bundle, backend)
    assert "not compiled" not in why
    assert (runner.precision, runner.device) == ("fp16", torch.cuda.get_device_name())
    frames = synthetic_frames(bundle.preparation, 7)
    expected = Deployed(bundle).run(frames).probabilities
    first = runner(frames)
    calls = [np.random.default_rng(count).integers(7, size=count) for count in (1, 3, 32, 33, 70) * 8]
    with ThreadPoolExecutor(4) as pool:  # the lanes run side by side
        for rows, outputs in zip(calls, pool.map(lambda rows: runner(frames[rows]), calls), strict=True):
            assert np.abs(outputs.probabilities - expected[rows]).max() < 0.02
    assert np.abs(runner(torch.tensor(frames, device="cuda")).probabilities - expected).max() < 0.02
    assert np.abs(first.probabilities - expected).max() < 0.02  # later calls didn't write into it
    assert all(np.isfinite(output).all() for output in runner(extreme_frames(bundle.preparation)))


def test_coatnets_attention_runs_in_a_fused_kernel(tmp_path):
    program = to_program(Deployed(untrained_bundle("coatnet_2", tmp_path)).optimised(half=True))
    module = compilers._module(move_to_device_pass(program, "cuda"))
    fused = [SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION]
    with torch.no_grad(), sdpa_kernel(fused):  # an error if none of them takes it
        assert module(torch.zeros((2, 224, 224, 3), dtype=torch.uint8, device="cuda"))[0].isfinite().all()


def test_the_sop_trains_under_fp16_autocast():
    head, features = SOPHead(2560, 8).cuda(), (8 * torch.randn(4, 2560, 7, 7, device="cuda")).half().requires_grad_()
    with torch.autocast("cuda"):
        logits = head(features)
    logits.sum().backward()
    assert (logits - head(features.float())).norm() < 0.02 * logits.norm() and features.grad.isfinite().all()


@pytest.mark.parametrize("teacher", [None, {"model": "test_vit", "pretrained": False, "size": 64}])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_training_learns_and_its_bundle_gives_the_same_logits_on_a_cpu(precision, teacher, request, tmp_path):
    for module in ("accelerate", "av", "matplotlib", "pydantic", "sklearn", "tabulate"):
        pytest.importorskip(module)
    from trainer.data.layouts import load_data
    from trainer.evaluation.predictions import Predictions
    from trainer.models.weights import load_network
    from trainer.recipes.schema import Recipe
    from trainer.training.predict import infer
    from trainer.training.run import train

    how = {"preparation": {"size": 64}, "optimiser": {"lr": 2e-3, "average": 0.5}, "epochs": 20, "batch": 8, "folds": 4}
    how["teacher"] = teacher
    data = load_data(request.getfixturevalue("stills"))
    bundle = train(Recipe(model={"name": "resnet18_sop"}, precision=precision, **how), data, tmp_path, [0], workers=2)
    assert json.loads((tmp_path / "metrics.json").read_text())["pooled"]["qwk"] > 0.7
    assert torch.load(tmp_path / "fold_0" / "checkpoint.pt", weights_only=True)["network"]["local.bias"].is_cuda
    on_gpu = Predictions.load(tmp_path / "fold_0" / "validation.json")
    by_name = {f"{still.path.parent.name}/{still.path.name}": still for still in data.stills}
    on_cpu = infer(load_network(bundle)[0], [by_name[name] for name in on_gpu.files], bundle.preparation)[0]
    assert on_cpu == pytest.approx(on_gpu.logits["clean"], abs=0.05)


def test_auto_takes_the_gpu_once_it_is_built_and_gives_the_cpus_result(request, tmp_path):
    pytest.importorskip("av")
    from streamer import Grader

    open_backend(Bundle.load())
    video = request.getfixturevalue("video")
    report, on_cpu = Grader().analyse(video), Grader(backend="onnx-fp32").analyse(video)
    assert report.model["device"] != "CPU" and report.mes == on_cpu.mes
    assert report.readable_s == pytest.approx(on_cpu.readable_s, abs=0.4)


def test_adapting_reads_on_the_gpu_what_it_reads_on_a_cpu(request, monkeypatch):
    for module in ("av", "pydantic", "pydicom"):
        pytest.importorskip(module)
    from trainer.adapt.cases import read_cases
    from trainer.data.layouts import load_data
    from trainer.models.weights import load_network

    stills, network = load_data(request.getfixturevalue("stills")).stills, load_network(bundle := Bundle.load())[0]
    torch.cuda.reset_peak_memory_stats()
    on_gpu = read_cases(stills, bundle, network)[0]
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() and not next(network.parameters()).is_cuda
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for case, expected in zip(on_gpu, read_cases(stills, bundle, network)[0], strict=True):
        assert case.logits == pytest.approx(expected.logits, abs=0.05)
