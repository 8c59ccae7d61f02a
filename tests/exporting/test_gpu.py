"""For a machine with an NVIDIA GPU: UC_GRADER_REQUIRE=gpu pytest tests/test_gpu.py

The `torch` backend's tests need only torch, timm, NumPy, OpenCV and pytest.
"""

import json

import numpy as np
import pytest
import torch

from export.deploy import Deployed
from export.frames import extreme_frames, synthetic_frames
from export.targets import export_engine, export_torch
from export.untrained import untrained_bundle
from streamer.model.backends import open_backend
from streamer.model.bundle import Bundle
from trainer.models.sop import SOPHead

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("backend", ["torch", "tensorrt", "tensorrt-rtx"])
@pytest.mark.parametrize("model", ["default", "phf3", "coatnet_2"])
def test_the_backend_contract(model, backend, tmp_path):
    bundle = Bundle.load().copy_to(tmp_path) if model == "default" else untrained_bundle(model, tmp_path)
    if backend == "torch":
        export_torch(bundle, None)
    else:
        pytest.importorskip(backend.replace("-", "_"))
        export_engine(bundle, None, backend)
    runner, _ = open_backend(bundle, backend)
    assert (runner.precision, runner.device) == ("fp16", torch.cuda.get_device_name())
    frames = synthetic_frames(bundle.preparation, 7)
    expected = Deployed(bundle).run(frames).probabilities
    first = runner(frames)
    for count in (1, 3, 32, 33, 70):  # one graph, padded, full, two overlapped, and more than the buffers hold
        rows = np.random.default_rng(count).integers(7, size=count)
        assert np.abs(runner(frames[rows]).probabilities - expected[rows]).max() < 0.02
    assert np.abs(first.probabilities - expected).max() < 0.02  # later calls didn't write into it
    assert all(np.isfinite(output).all() for output in runner(extreme_frames(bundle.preparation)))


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
    from trainer.evaluation.predict import Predictions, infer
    from trainer.models.weights import load_network
    from trainer.recipes.schema import Recipe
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


def test_the_streamers_benchmark_runs_on_the_card(capsys, monkeypatch, tmp_path):
    for module in ("av", "psutil", "tabulate"):
        pytest.importorskip(module)
    from benchmarks import gpu

    monkeypatch.setattr(gpu, "SECONDS", 4)
    gpu.main(tmp_path, ["default"])
    assert torch.cuda.get_device_name() in capsys.readouterr().out


def test_auto_takes_the_gpu_and_gives_the_cpus_result(request, tmp_path):
    pytest.importorskip("av")
    from helpers import report_in

    from streamer import Grader

    export_torch(Bundle.load().copy_to(tmp_path), None)
    report = Grader(tmp_path).analyse(request.getfixturevalue("video"), tmp_path / "out")
    on_cpu = report_in(request.getfixturevalue("reference"))
    assert report.model["device"] != "CPU" and (report.mes, report.readable_s) == (on_cpu["mes"], on_cpu["readable_s"])
