"""The `torch` backend and its builds, on a CPU that stands in for the card."""

import shutil
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from exporting.card_doubles import CARD

from export.deploy import Deployed
from export.frames import synthetic_frames
from export.graphs import to_program
from export.untrained import untrained_bundle
from streamer import Grader, GraderError, Settings, sample
from streamer.model.backends import compilers, open_backend, programs
from streamer.model.backends.base import Outputs
from streamer.model.backends.builds import Patience, cache_folder
from streamer.model.backends.torch import load_program
from streamer.model.backends.verify import probe_fault
from streamer.model.bundle import PROGRAM, WEIGHTS, Bundle
from streamer.model.loaded import Model


@pytest.fixture(scope="module")
def companion(small):
    """Really exported, in another process. It is FP32, because a CPU's FP16 convolutions are too slow to run."""
    before = {path: path.stat().st_mtime_ns for path in small.folder.iterdir()}
    holder = programs.program_of(small, "fp32", Patience())
    assert {path: path.stat().st_mtime_ns for path in small.folder.iterdir()} == before
    assert holder.folder.parent == cache_folder()
    return holder


@pytest.fixture
def built(companion, install, monkeypatch):
    """What was built, in order. An export copies the companion, and Inductor changes nothing."""
    steps, program = [], load_program(companion.path(PROGRAM["fp32"]))

    def export(bundle, precision, folder):
        steps.append("export")
        copy = Bundle.load(shutil.copytree(companion.folder, folder, dirs_exist_ok=True))
        (folder / PROGRAM["fp32"]).rename(folder / PROGRAM[precision])
        copy.files[PROGRAM[precision]] = copy.files.pop(PROGRAM["fp32"])
        copy.save()

    monkeypatch.setattr(programs, "_export", export)
    monkeypatch.setattr("streamer.model.backends.torch.load_program", lambda path: program)
    monkeypatch.setattr(torch, "compile", lambda module, **options: module)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    return steps


def agrees(backend, bundle):
    frames = synthetic_frames(bundle.preparation, 3)
    return np.allclose(backend(frames).heat, open_backend(bundle, "onnx-fp32")[0](frames).heat, atol=1e-3)


def test_on_a_cpu_the_backend_runs_the_cached_program(small, companion, caplog):
    backend, _ = open_backend(small, "torch")
    assert agrees(backend, small) and "Building" not in caplog.text


def test_an_export_that_fails_gives_its_reason(small, cache, tmp_path):
    broken = small.copy_to(tmp_path / "broken")
    broken.path(WEIGHTS).write_bytes(b"damaged")
    with pytest.raises(GraderError, match=r"could not be exported to a torch program: .*damaged or replaced"):
        programs.program_of(broken, "fp32", Patience())
    assert programs.stored_program(broken, "fp32") is None


def test_auto_builds_once_says_so_and_replaces_what_is_damaged(small, built, cuda, cache, caplog):
    backend, why = open_backend(small)
    assert backend.device == CARD and "; compiled by Inductor" in why and agrees(backend, small) and cuda.replays
    assert caplog.text.count("Building") == 2
    assert "; compiled by Inductor" in open_backend(small, patience=Patience(0))[1] and built == ["export"]
    next(cache.glob("*/*.pt2")).write_bytes(b"damaged")
    assert programs.program_of(small, "fp16", Patience()).path(PROGRAM["fp16"]) and built == ["export"] * 2


def test_a_job_waits_no_longer_than_the_cpu_would_need_for_it(small, built, monkeypatch):
    assert Model(small, "onnx")._cpu_s > 0
    monkeypatch.setattr(Model, "_cpu_s", 1.0)
    model = Model(small)
    short = model.for_job(programs.EXPORT.seconds - 1)
    assert (short.backend.device, built) == ("CPU", []) and "left to a longer job" in short.why
    longer = model.for_job(programs.EXPORT.seconds + 1)
    assert longer.backend.device == CARD and "not compiled by Inductor" in longer.why
    assert "; compiled by Inductor" in model.for_job(compilers.KERNELS.seconds).why
    assert short.backend.device == "CPU" and built == ["export"]  # a running job keeps what its report names


def test_a_recordings_length_decides_but_an_archives_worker_has_decided(small, built, monkeypatch, video):
    monkeypatch.setattr(Model, "_cpu_s", 1.0)
    assert Model(small, frames=1).for_job(1e6).backend.device == "CPU"
    grader = Grader(small.folder)
    assert grader.analyse(video, settings=Settings(fps=1)).model["device"] == "CPU"
    assert grader.grade_stills([sample.picture(0, 0, 64)]) and not built
    assert grader.analyse(video).model["device"] == grader.model["device"] == CARD


def test_the_gate_of_a_bundle_without_one_runs_on_the_card_too(small, install, monkeypatch):
    install("tensorrt")
    monkeypatch.setattr("streamer.model.bundle.DEFAULT", small.folder)
    (ungated := Bundle.load(small.folder)).architecture["gate"] = False
    model = Model(ungated, frames=np.inf)
    assert model.backend.device == model._gate.backend.device == CARD


@pytest.mark.parametrize("fault", ["raises", "is wrong"])
def test_a_compiler_that_fails_gives_way_with_its_reason(fault, small, built, monkeypatch):
    def compiled(module, frames):
        assert fault != "raises", "no C compiler"
        return module(255 - frames)

    monkeypatch.setattr(torch, "compile", lambda module, **options: lambda frames: compiled(module, frames))
    backend, why = open_backend(small, "torch")
    assert backend.device == CARD and agrees(backend, small)
    assert "not compiled by Inductor" in why and ("no C compiler" if fault == "raises" else "disagrees") in why


@pytest.mark.parametrize("converts", [True, False])
def test_torch_tensorrt_gets_a_module_for_each_size_or_gives_way(converts, small, built, monkeypatch):
    tuned = []

    def compile(program, arg_inputs, min_block_size, require_full_compilation):
        assert converts, "unsupported node"
        tuned.append(arg_inputs[0]["opt_shape"][0])
        return program.module()

    double = SimpleNamespace(__spec__=ModuleSpec("torch_tensorrt", None), Input=dict)
    double.dynamo = SimpleNamespace(compile=compile)
    monkeypatch.setitem(sys.modules, "torch_tensorrt", double)
    backend, why = open_backend(small, "torch")
    assert (backend.name, sorted(tuned)) == (("torch-tensorrt", [1, 32]) if converts else ("torch", []))
    assert converts or "AssertionError: unsupported node" in why


@pytest.mark.parametrize("compiler", ["eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_a_loaded_program_compiles_as_one_graph(compiler, companion):
    module = compilers._module(load_program(companion.path(PROGRAM["fp32"])))
    compiled = torch.compile(module, fullgraph=True, dynamic=False, backend=compiler)

    @torch.no_grad()
    def run(frames):
        return Outputs.of(*(output.numpy() for output in compiled(torch.tensor(frames))))

    assert probe_fault(run, companion) is None


@pytest.mark.parametrize("head_first", [False, True])
def test_coatnets_attention_suits_the_fused_kernels_and_its_pooling_torch_tensorrt(head_first, tmp_path):
    options = {
        "img_size": 64,
        "depths": (1, 1, 1, 1),
        "embed_dim": (32, 32, 64, 64),
        "transformer_head_first": head_first,
    }
    bundle = untrained_bundle("coatnet_nano_rw_224", tmp_path, 64, **options)
    frames, reference, fused = synthetic_frames(bundle.preparation, 3), Deployed(bundle), Deployed(bundle).optimised()
    assert fused.run(frames).embedding == pytest.approx(reference.run(frames).embedding, abs=1e-4)
    program, seen = to_program(fused), []

    class Watching(torch.fx.Interpreter):
        def call_function(self, target, arguments, keywords):
            if target is torch.ops.aten.scaled_dot_product_attention.default:
                seen.append([each.stride(-1) for each in arguments[:4]])
            assert "adaptive_avg_pool" not in str(target)
            return super().call_function(target, arguments, keywords)

    outputs = Watching(compilers._module(program)).run(torch.tensor(frames))
    assert seen == [[1, 1, 1, 1]] * 2
    assert outputs[0].detach().numpy() == pytest.approx(reference.run(frames).probabilities, abs=1e-4)
    assert not any("as_strided" in str(node.target) for node in program.run_decompositions().graph.nodes)
