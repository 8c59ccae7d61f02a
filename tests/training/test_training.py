"""`python -m trainer`, on small drawings."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from helpers import command, free_port, running, until
from PIL import Image, ImageFilter
from sklearn.datasets import load_sample_images

from streamer import Grader, GraderError, Rule, rescore
from streamer.model.bundle import Bundle
from trainer.__main__ import main
from trainer.data.layouts import load_data
from trainer.recipes.schema import load_recipe
from trainer.training.loop import fit, make_accelerator

RECIPE = """
epochs = 16
batch = 8
folds = 4
precision = "no"
model = { name = "resnet18_sop" }
preparation = { size = 64, clahe = true }
optimiser = { lr = 2e-3, average = 0.5 }
augmentation = { flip = 0.5, jitter = 0.05, erase = 0.1, video = 0.2 }
"""


@pytest.fixture(scope="module")
def options(stills, tmp_path_factory):
    (recipe := tmp_path_factory.mktemp("recipe") / "small.toml").write_text(RECIPE)
    return ["--data", str(stills), "--recipe", str(recipe)]


@pytest.fixture(scope="module")
def trained(options, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    assert main([*options, "--out", str(out), "--folds", "0,1"]) == 0
    return out


def weights(run):
    return torch.load(run / "fold_0" / "checkpoint.pt", weights_only=True)


def test_one_command_gives_figures_a_page_and_a_bundle_that_streams(trained, stills, tmp_path):
    metrics = json.loads((trained / "metrics.json").read_text())
    assert (
        list(metrics["folds"]) == ["0", "1"]
        and metrics["pooled"]["qwk"] > 0.7
        and metrics["over_folds"]["qwk"]["sd"] is not None
    )
    assert (trained / "report.html").read_text().count("data:image/png") == 2
    assert Bundle.load(trained / "bundle").preparation.clahe
    graded = Grader(trained / "bundle", "onnx-fp32").grade_folder(stills, tmp_path)
    fold = json.loads((trained / "fold_0" / "validation.json").read_text())
    temperature = Bundle.load(trained / "bundle").calibration["temperature"]
    expected = dict(
        zip(fold["files"], (torch.tensor(fold["logits"]["clean"]) / temperature).softmax(1).tolist(), strict=True)
    )
    compared = [s for s in graded if f"{s.path.parent.name}/{s.path.name}" in expected and s.probabilities]
    assert len(compared) >= 6
    for still in compared:
        assert still.probabilities == pytest.approx(expected[f"{still.path.parent.name}/{still.path.name}"], abs=2e-3)


def test_a_model_with_too_little_of_a_grade_says_so_wherever_it_grades(trained, stills, video, tmp_path, capsys):
    assert main(["adapt", "--model", str(trained / "bundle"), "--data", str(stills), "--out", str(tmp_path / "b")]) == 0
    assert "too little MES 0 (stills: 6)" in capsys.readouterr().out  # of the fold that the bundle is from
    for bundle in (trained / "bundle", tmp_path / "b"):
        caution, out = (grader := Grader(bundle)).model["caution"], tmp_path / f"by {bundle.name}"
        assert "MES 3 (stills: 6)" in caution
        for report in (grader.analyse(video, out), rescore(out, Rule(kind="max"))):
            assert report.needs_reader and caution in report.warnings
    assert caution in command("streamer", "--images", stills, "--model", bundle, "--out", tmp_path).stderr


def test_a_missing_grade_an_unreadable_one_and_a_single_fold_are_named(options, stills, tmp_path, capsys):
    data = shutil.copytree(stills, tmp_path / "data", ignore=shutil.ignore_patterns("Mayo 3"))
    for path in (data / "Mayo 2").glob("*patient_[0-3]_*"):
        Image.open(path).filter(ImageFilter.GaussianBlur(8)).save(path)
    words = [*options, "--data", str(data), "--out", str(tmp_path), "--set", "max_steps=1", "--folds"]
    assert main([*words, "0"]) == 0
    said = capsys.readouterr()
    assert said.err.index("MES 3 (stills: 0)") < said.err.index("epoch 1")
    assert "No still is MES 3" in said.out and "uncalibrated" in said.out and "passes only 50% of MES 2" in said.out
    assert main([*words, "1", "--no-bundle"]) == 0 and "uncalibrated" not in capsys.readouterr().out


@pytest.mark.parametrize("name", ["report", "simulate"])
def test_a_fold_or_a_run_that_is_not_there_is_named(name, trained, reference, tmp_path, capsys):
    out = ["--out", str(tmp_path)] if name == "report" else ["--repeats", "1"]
    for folds, status in (("1,2", 0), ("2", 2)):
        assert main([name, str(trained), "--folds", folds, *out]) == status
        assert "no finished fold 2, only 0, 1" in capsys.readouterr().err
    for folder in (reference, tmp_path):
        assert main([name, str(folder), *out]) == 2 and "not a training run" in capsys.readouterr().err


def test_a_killed_run_resumes_to_the_same_weights(options, trained, tmp_path):
    words = [*options, "--out", str(tmp_path), "--folds", "0", "--no-bundle"]
    with running("trainer", *words):
        until((tmp_path / "fold_0" / "checkpoint.pt").exists)
    assert weights(tmp_path)["step"] < weights(trained)["step"]
    assert main(words) == 0
    torch.testing.assert_close(weights(tmp_path)["average"], weights(trained)["average"], rtol=0, atol=0)


def test_a_start_that_failed_does_not_block_its_folder(options, tmp_path, capsys):
    words = [*options, "--out", str(tmp_path), "--folds", "0", "--no-bundle", "--set", "max_steps=1"]
    assert main([*words, "--set", "model.name=no_such_model"]) == 2 and "unknown model" in capsys.readouterr().err
    assert main(words) == 0


def test_the_default_recipe_gets_a_gate_from_photographs_and_teaches_another_model(options, stills, tmp_path):
    (tmp_path / "photographs").mkdir()
    for index, photograph in enumerate(load_sample_images().images * 3):
        Image.fromarray(photograph).save(tmp_path / "photographs" / f"{index}.jpg")
    small = "model.pretrained=false max_steps=3 preparation.size=64 augmentation.side=64 shifts=false refit=false"
    words = ["--data", str(stills), "--folds", "0", *(f"--set={change}" for change in small.split())]
    assert main([*words, "--photographs", str(tmp_path / "photographs"), "--out", str(tmp_path / "gated")]) == 0
    model = Grader(bundle := tmp_path / "gated" / "bundle").model
    assert Bundle.load(bundle).has_gate and model["gate"] == model["id"]
    teacher = ["--set", f"teacher={{model='', bundle={json.dumps(str(bundle))}}}", "--set", "preparation={size=48}"]
    assert (
        main(
            [*options, *teacher, "--set=max_steps=2", "--folds", "0", "--no-bundle", "--out", str(tmp_path / "taught")]
        )
        == 0
    )
    assert (tmp_path / "taught" / "fold_0" / "teacher.safetensors").exists()


def test_evaluating_needs_no_torch(stills, tmp_path):
    program = "import sys; from trainer.__main__ import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, "evaluate", "--data", stills, "--out", tmp_path], check=True)
    assert json.loads((tmp_path / "metrics.json").read_text())["pooled"]["accuracy"] > 0.9


def test_another_recipe_does_not_continue_a_run(options, trained, capsys):
    assert main([*options, "--out", str(trained), "--set", "epochs=7"]) == 2
    assert "another recipe" in capsys.readouterr().err


def test_a_recipe_continues_from_its_start_at_another_size(options, tmp_path):
    words = ["--data", options[1], "--out", str(tmp_path), "--folds", "0", "--no-bundle", "--set", "start.epochs=1"]
    (recipe := tmp_path / "later.toml").write_text(
        f"start = {json.dumps(options[3])}\nmax_steps = 1\nbatch = 8\nfolds = 4\npreparation.size = 48\n"
        "optimiser.lr = 1e-9\nmodel = { name = 'resnet18_sop', reduced = 8 }"
    )
    assert main([*words, "--recipe", str(recipe)]) == 0
    first = torch.load(tmp_path / "fold_0" / "start" / "checkpoint.pt", weights_only=True)
    assert (first["step"], weights(tmp_path)["step"]) == (3, 1)
    name = "head.second.fc.weight"
    torch.testing.assert_close(weights(tmp_path)["network"][name], first["average"][f"module.{name}"])
    assert main([*words, "--recipe", str(recipe)]) == 0
    assert main([*words, "--recipe", str(recipe), "--set", "start.epochs=2"]) == 2


def test_one_program_trains_in_one_precision_after_another(options, tmp_path):
    for precision in ("bf16", "no"):
        words = [*options, "--out", str(tmp_path / precision), "--folds", "0", "--no-bundle", "--set", "max_steps=1"]
        assert main([*words, "--set", f"precision={precision}"]) == 0
    rounded, exact = (weights(tmp_path / name)["network"]["head.second.fc.weight"] for name in ("bf16", "no"))
    assert not torch.equal(rounded, exact)


@pytest.mark.parametrize(("to", "place"), [([], "start/start"), (["anchor_to=start"], "start")])
def test_an_anchor_mixes_in_its_phase_once_however_often_a_run_is_continued(options, stills, to, place, tmp_path):
    phases = [f"start={json.dumps(options[3])}", f"start.start={json.dumps(options[3])}", *to]
    phases += [f"{phase}epochs=1" for phase in ("", "start.", "start.start.")]
    plain, anchored = (load_recipe(options[3], [*phases, f"anchor={share}"]) for share in (0, 0.25))
    data, accelerator = load_data(stills).stills, make_accelerator()
    earlier = plain.start if to else plain.start.start
    mixed, again, last, first = (
        fit(recipe, data, tmp_path / folder, accelerator).state_dict()
        for recipe, folder in ((anchored, ""), (anchored, ""), (plain, ""), (earlier, place))
    )
    torch.testing.assert_close(mixed, again, rtol=0, atol=0)
    for name in ("head.second.fc.weight", "head.reduce.1.running_var"):
        assert not first[name].allclose(last[name])
        torch.testing.assert_close(mixed[name], 0.25 * first[name] + 0.75 * last[name])
    with pytest.raises(GraderError, match="anchor needs a start"):
        load_recipe(options[3], ["anchor=0.25"])


@pytest.mark.parametrize("taught", [False, True])
def test_two_processes_take_the_step_that_one_takes(taught, options, tmp_path):
    model = 'model={name = "test_vit", img_size = 64}'  # without batch norms, whose statistics are per process
    words = [
        *options,
        "--folds",
        "0",
        "--no-bundle",
        "--set",
        model,
        "--set",
        "epochs=1",
        "--set",
        "optimiser.name=sgd",
    ]
    if taught:
        words += ["--set", 'teacher={model = "test_vit", pretrained = false, size = 64, share = 0.5}']
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port(), "-m", "trainer"]
    done = command("torch.distributed.run", *launch, *words, "--out", tmp_path / "two")
    assert done.returncode == 0 and done.stdout.count("Wrote") == 1, done.stderr
    assert main([*words, "--out", str(tmp_path / "one"), "--set", "accumulate=2"]) == 0
    torch.testing.assert_close(
        weights(tmp_path / "two")["network"], weights(tmp_path / "one")["network"], rtol=0, atol=1e-6
    )


def test_processes_wait_for_hours_while_the_first_works_alone(tmp_path):
    (script := tmp_path / "wait.py").write_text(
        "import torch, trainer.training.loop\n"
        "device = trainer.training.loop.make_accelerator().device\n"
        "print('seconds:', torch.distributed.group.WORLD._get_backend(device).options._timeout.total_seconds())\n"
    )
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    done = command("torch.distributed.run", *launch, script)
    assert done.returncode == 0 and done.stdout.count("86400") == 2, done.stderr


def test_with_a_test_set_validation_chooses_the_epoch_and_the_test_set_is_reported(options, stills, tmp_path):
    shutil.copytree(stills, tmp_path / "train_and_validation_sets", ignore=shutil.ignore_patterns("*patient_7_*"))
    shutil.copytree(stills, tmp_path / "test_set", ignore=shutil.ignore_patterns("*patient_[0-6]_*"))
    words = [*options, "--data", str(tmp_path), "--out", str(tmp_path / "run"), "--folds", "0", "--no-bundle"]
    assert main([*words, "--set", "keep=best", "--set", "epochs=2"]) == 0
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert (metrics["part"], metrics["pooled"]["stills"]) == ("test", 4) and weights(tmp_path / "run")["best"]


def test_sweep_compare_evaluate_simulate_and_explain(options, trained, stills, tmp_path, capsys):
    assert (
        main(["sweep", *options, "--out", str(tmp_path), "--alphas", "2,6", "--folds", "0", "--set", "epochs=1"]) == 0
    )
    assert json.loads((tmp_path / "sweep.json").read_text())["best_alpha"] in (2, 6)
    capsys.readouterr()
    assert main(["compare", str(trained), str(tmp_path / "alpha_6")]) == 0
    compared = json.loads(capsys.readouterr().out)
    assert (
        compared["folds"] == [0]
        and compared["patients_or_stills"] == 2
        and 0 < compared["p_over_patients_or_stills"] <= 1
    )
    bundle = ["--model", str(trained / "bundle"), "--out", str(tmp_path)]
    assert main(["evaluate", *bundle, "--data", str(stills)]) == 0
    assert "H.264" in json.loads((tmp_path / "metrics.json").read_text())["shifts"]
    assert main(["simulate", str(trained), "--repeats", "1"]) == 0 and "severe patch" in capsys.readouterr().out
    assert main(["explain", *bundle, str(stills / "Mayo 3" / "UC_patient_0_3.bmp")]) == 0
    assert (tmp_path / "UC_patient_0_3-grad-cam.png").stat().st_size > 10_000


def test_a_wrong_alpha_stops_a_sweep_before_it_trains(options, tmp_path, capsys):
    assert main(["sweep", *options, "--out", str(tmp_path), "--alphas", "2,-1"]) == 2
    assert "loss.alpha" in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_explained_stills_of_one_name_keep_their_own_sheets_and_an_unreadable_one_says_so(stills, tmp_path):
    severe = shutil.copy(stills / "Mayo 3" / "UC_patient_0_3.bmp", tmp_path / "a.bmp")
    Image.new("RGB", (64, 64)).save(black := tmp_path / "A.png")
    assert main(["explain", str(severe), str(black), "--out", str(tmp_path / "out")]) == 0
    titles = {path.name: Image.open(path).info["Title"] for path in (tmp_path / "out").iterdir()}
    assert titles["a-grad-cam.png"] == "Grad-CAM for MES 3"
    assert titles["A-2-grad-cam.png"].endswith("no grade: no signal")


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["phf3", "coatnet"])
def test_a_full_size_model_trains_exports_and_streams(recipe, stills, video, tmp_path):
    changes = [
        word for change in ("model.pretrained=false", "batch=4", "max_steps=2", "folds=8") for word in ("--set", change)
    ]
    assert main(["--recipe", recipe, "--data", str(stills), "--out", str(tmp_path), "--folds", "0", *changes]) == 0
    assert Grader(tmp_path / "bundle").analyse(video, tmp_path / "out").readable_s == 6
