"""Graphs, engines and backends, without a GPU."""

import json
import re
import subprocess
import sys
import zipfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from export.__main__ import main
from export.deploy import Deployed
from export.frames import frames_in, synthetic_frames
from export.graphs import to_onnx
from export.half import with_rounding
from export.parity import Parity, Reference
from export.targets import export_onnx
from export.untrained import untrained_bundle
from streamer import Grader, GraderError
from streamer.machine import has_gpu
from streamer.model.backends import open_backend
from streamer.model.backends.base import Outputs
from streamer.model.backends.onnx import Session
from streamer.model.backends.torch import load_program
from streamer.model.backends.verify import probe_fault, verify
from streamer.model.bundle import ONNX, OUTPUTS, PROGRAM, Bundle
from trainer.evaluation.explain import grad_cam
from trainer.models.base import normalise
from trainer.models.sop import SOPHead


@pytest.fixture(scope="module")
def exported(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported")
    for target in ("torch", "tensorrt-rtx"):
        assert main([str(small.folder), "--to", target, "--out", str(out)]) == 0
    return Bundle.load(out)


@pytest.mark.parametrize(
    ("name", "tolerance"), [("onnx-fp32", 1e-4), ("onnx-int8", 0.2), ("torch", 0.02 if has_gpu() else 1e-4)]
)
def test_the_backend_contract(exported, name, tolerance):
    exported = Bundle.load() if name == "onnx-int8" else exported
    backend, _ = open_backend(exported, name)
    frames = synthetic_frames(exported.preparation, 4)
    expected = Deployed(exported).run(frames)
    for count in (1, 3, 35):
        rows = np.arange(count) % 4
        outputs = backend(frames[rows])
        assert [output.shape for output in outputs] == [output[rows].shape for output in expected]
        assert np.abs(outputs.probabilities - expected.probabilities[rows]).max() < tolerance
        assert outputs.unfamiliarity == pytest.approx(expected.unfamiliarity[rows], rel=max(tolerance, 1e-3))
        assert np.abs(outputs.states - expected.states[rows]).max() < tolerance


def test_tensorrt_rtx_builds_an_engine_without_a_gpu(exported):
    [engine] = (name for name in exported.files if name.endswith(".engine"))
    assert exported.path(engine).stat().st_size > 0.5 * exported.path(ONNX["fp16"]).stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize("name", ["phf3_small", "coatnet_nano_rw_224", "phf3", "coatnet_2"])
def test_each_family_passes_in_fp16_and_builds_an_engine(name, tmp_path):
    untrained_bundle(name, tmp_path)
    assert main([str(tmp_path), "--to", "tensorrt-rtx"]) == 0
    model = onnx.load(Bundle.load(tmp_path).path(ONNX["fp16"]))
    graph, operations = model.graph, {node.op_type for node in model.graph.node}
    assert not operations & {"BatchNormalization", "GatherND", "GatherElements", "ScatterND", "NonZero"}
    assert {node.domain for node in graph.node} == {""} and not any(
        "auxiliary" in tensor.name for tensor in graph.initializer
    )
    assert [output.name for output in graph.output] == list(OUTPUTS[:-1])
    frames = graph.input[0].type.tensor_type
    assert frames.elem_type == onnx.TensorProto.UINT8 and frames.shape.dim[0].dim_param
    assert all(t.data_type == onnx.TensorProto.FLOAT16 for t in graph.initializer if np.prod(t.dims) > 100_000)
    assert next(tmp_path.glob("*.engine")).stat().st_size > 0.5 * model.ByteSize()
    assert probe_fault(Session(with_rounding(model), optimise=False), Bundle.load(tmp_path)) is None


def test_an_fp16_graph_that_a_gpu_may_refuse_gets_a_warning(small, tmp_path, monkeypatch, capsys):
    bundle, grade = small.copy_to(tmp_path), Deployed.grade

    def with_wrong_heat(model, images, features):
        probabilities, heat, *scores = grade(model, images, features)
        return probabilities, -heat if model.dtype == torch.float16 else heat, *scores

    monkeypatch.setattr(Deployed, "grade", with_wrong_heat)
    export_onnx(bundle, None, ("fp16",))
    assert re.search(r"WARNING: a GPU backend may be refused.*heat maps by (?!0\.0)", capsys.readouterr().out)
    assert ONNX["fp16"] in bundle.files


@pytest.mark.slow
def test_the_fp16_check_really_rounds_and_so_fails_an_all_fp16_sop(monkeypatch):
    bundle = Bundle.load()

    def model():
        deployed = Deployed(bundle)
        head = deployed.network.head  # the same logits from activations 32 times as large
        for parameter, factor in (
            (head.reduce[1].weight, 32),
            (head.reduce[1].bias, 32),
            (head.second.fc.weight, 1 / 32),
        ):
            parameter *= factor
        return deployed

    reference = Reference(model().run, bundle.preparation, None)
    assert reference.compare(Session(with_rounding(to_onnx(model().optimised(half=True))), optimise=False)).passes(
        "fp16"
    )
    monkeypatch.setattr(SOPHead, "least_precision", torch.float16)
    assert not reference.compare(Session(with_rounding(to_onnx(model().optimised(half=True))), optimise=False)).finite


@pytest.mark.slow
def test_int8_is_calibrated_and_checked_on_other_frames(stills, tmp_path):
    assert main(["default", "--to", "onnx", "--frames", str(stills), "--out", str(tmp_path)]) == 0
    bundle = Bundle.load(tmp_path)
    assert bundle.checks[ONNX["fp32"]]["frames"] < 32
    assert bundle.checks[ONNX["int8"]]["frames"] == bundle.checks[ONNX["fp32"]]["frames"]


def test_the_cpu_takes_int8_only_for_a_network_that_gains_from_it():
    bundles = [replace(Bundle.load(), cpu_precision=precision) for precision in ("fp32", "int8")]
    assert [open_backend(bundle, "onnx")[0].precision for bundle in bundles] == ["fp32", "int8"]


def test_the_packaged_graphs_agree_with_torch_on_real_frames(real_data):
    bundle = Bundle.load()
    reference = Reference(
        Deployed(bundle).run, bundle.preparation, frames_in(real_data / "hyperkvasir", bundle.preparation, 300)
    )
    assert reference.compare(Session(bundle.path(ONNX["int8"]))).passes("int8")
    assert reference.compare(Session(with_rounding(onnx.load(bundle.path(ONNX["fp16"]))), optimise=False)).passes(
        "fp16"
    )


def test_the_graphs_heat_map_agrees_with_grad_cam():
    bundle = Bundle.load()
    frames, network = synthetic_frames(bundle.preparation), Deployed(bundle).network
    outputs = open_backend(bundle, "onnx")[0](frames)
    for frame, heat, grade in zip(frames, outputs.heat, outputs.probabilities.argmax(1), strict=True):
        cam = grad_cam(network, normalise(torch.from_numpy(frame)[None], network.mean, network.std), grade)["stage 4"]
        ours = np.maximum(heat[grade] - np.delete(heat, grade, 0).mean(0), 0)
        assert np.corrcoef(ours.ravel(), cam.ravel())[0, 1] > 0.7


def test_a_backend_that_disagrees_is_refused_with_the_figures():
    exported = Bundle.load()
    backend, _ = open_backend(exported, "onnx-fp32")
    verify(backend, exported, (1, 8))
    for fault in (
        lambda frames: backend(frames[..., ::-1].copy()),
        lambda frames: backend(frames[:1].repeat(len(frames), 0)),
    ):
        fault.name, fault.device = "faulty", "a card"
        with pytest.raises(
            GraderError, match=r"disagrees with the FP32 reference at batch \d: probabilities by 0\.\d+"
        ):
            verify(fault, exported, (1, 8))


@pytest.mark.parametrize("factor", [0, 0.8, 1.2, np.inf, np.nan])
def test_right_grades_with_a_wrong_unfamiliarity_fail_both_checks(factor):
    backend, _ = open_backend(bundle := Bundle.load(), "onnx-fp32")

    def fault(frames):
        outputs = backend(frames)
        return outputs._replace(unfamiliarity=factor * outputs.unfamiliarity)

    parity = Reference(backend, bundle.preparation, None).compare(fault)
    assert parity.mean_error == 0 and not parity.passes("int8")
    assert json.dumps(asdict(parity), allow_nan=False) and "unfamiliarity off by" in str(parity)
    fault.name, fault.device = "faulty", "a card"
    with pytest.raises(GraderError, match=r"probabilities by 0\.0000.*unfamiliarity by (?!0\.0)"):
        verify(fault, bundle)


def test_a_stored_check_without_the_unfamiliarity_claims_none():
    stored = json.loads((Path(__file__).parents[1] / "formats" / "1" / "bundle" / "model.json").read_text())["checks"]
    assert "frames" in (text := str(Parity(**stored[ONNX["int8"]]))) and "unfamiliarity" not in text


def test_the_last_output_of_a_format_1_graph_is_passed_over():
    rows = np.zeros((2, 4))
    outputs = Outputs.of(rows, np.zeros((2, 4, 3, 3)), rows[:, 0], rows[:, 0])
    assert outputs.embedding.shape == outputs.states.shape == (2, 0)


def test_a_program_that_would_be_unpickled_is_refused(exported, tmp_path):
    assert load_program(exported.path(PROGRAM["fp16"])).graph
    torch.export.save(torch.export.export(torch.nn.Linear(2, 2), (torch.ones(1, 2),)), tmp_path / "usual.pt2")
    assert any("sample_inputs" in name for name in zipfile.ZipFile(tmp_path / "usual.pt2").namelist())
    with pytest.raises(GraderError, match="would be unpickled"):
        load_program(tmp_path / "usual.pt2")


def test_a_damaged_or_newer_bundle_is_refused(tmp_path):
    Bundle.load().copy_to(tmp_path).path(ONNX["fp32"]).write_bytes(b"damaged")
    with pytest.raises(GraderError, match="damaged or replaced"):
        Grader(tmp_path, "onnx-fp32")
    (tmp_path / "model.json").write_text('{"format_version": 3}')
    with pytest.raises(GraderError, match="format 3"):
        Grader(tmp_path)


@pytest.mark.slow
def test_the_benchmark_and_gpu_tests_need_only_a_bare_machine(tmp_path):
    absent = "av onnxruntime onnxscript sklearn scipy matplotlib accelerate pydantic platformdirs pydicom pebble"
    words = "bench --models default --backends eager torch onnx-int8 --seconds 0 --batches 2 --json".split()
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
import pytest
from export.__main__ import main
assert not main({[*words, str(tmp_path / "bench.json")]})
options = ["--disable-plugin-autoload", "--assert=plain", "--co"]
assert not pytest.main([*options, {__file__.replace("test_export", "test_gpu")!r}])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    eager, program, skipped = json.loads((tmp_path / "bench.json").read_text())["rows"]
    assert eager["p99_ms"] >= eager["p50_ms"] > 0 and program["times_eager"] > 0 and "onnxruntime" in skipped["skipped"]
