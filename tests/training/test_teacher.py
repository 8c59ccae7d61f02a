"""A network that learns a teacher's grades, on small drawings."""

import pytest
import torch
from helpers import running, until
from safetensors.torch import load_file

from streamer import GraderError
from trainer import create_model
from trainer.__main__ import main
from trainer.data.layouts import load_data
from trainer.evaluation.predict import infer
from trainer.recipes.schema import Loss, Teacher, load_recipe
from trainer.training.draws import draws
from trainer.training.loop import fit, make_accelerator
from trainer.training.losses import criterion, soft_targets, total_loss
from trainer.training.teacher import grade_views, load_transformer

RECIPE = """
epochs = 12
batch = 8
folds = 4
precision = "no"
model = { name = "resnet18_sop", reduced = 8 }
preparation = { size = 48 }
optimiser = { lr = 2e-3 }
augmentation = { flip = 0.5 }
teacher = { model = "test_vit", pretrained = false, size = 48, epochs = 2, share = 1 }
"""


@pytest.fixture
def recipe(tmp_path):
    (path := tmp_path / "taught.toml").write_text(RECIPE)
    return str(path)


def batches(count=6):
    """Brightness gives the grade."""
    grades = torch.arange(8.0) % 4
    noise = torch.randint(20, (count, 8, 48, 48, 3), generator=torch.Generator().manual_seed(0))
    return [{"frames": (each + 70 * grades[:, None, None, None]).byte(), "grade": grades} for each in noise]


@pytest.mark.parametrize("model", ["test_vit", "test_vit2"])  # with a class token, and with a register instead
def test_the_teacher_overrules_a_label_that_like_views_contradict(model):
    torch.manual_seed(0)
    views = batches()
    views[0]["grade"] = torch.tensor([3.0, 1, 2, 3, 0, 1, 2, 3])
    transformer = load_transformer(Teacher(model=model, pretrained=False, size=48))
    found = grade_views(transformer, None, views, make_accelerator("no"))
    assert found.argmax(2).tolist() == [[0, 1, 2, 3] * 2] * 6


def test_the_start_has_half_of_the_say():
    transformer = load_transformer(Teacher(model="test_vit", pretrained=False, size=48))
    start = create_model("resnet18_sop", reduced=8)
    for layer in start.classifiers():
        layer.weight.data.zero_()
        layer.bias.data.zero_()
    start.head.first.fc.bias.data[3] = 2
    alone, both = (grade_views(transformer, each, batches(), make_accelerator("no")) for each in (None, start))
    torch.testing.assert_close(both, ((alone.log() + torch.tensor([0, 0, 0, 2])) / 2).softmax(2))


def test_later_epochs_repeat_the_graded_views(recipe):
    steps = list(draws(load_recipe(recipe), [0, 1, 2, 3] * 4, range(10), 2, slice(None)))
    assert steps[:4] == steps[4:8] and steps[8:] == steps[:2] and steps[:2] != steps[2:4]


def test_targets_replace_the_labels_of_frames_and_positions():
    outputs = {"main": torch.randn(2, 4), "local": torch.randn(2, 4, 3, 3)}
    labels, taught = torch.tensor([0.0, 3.0]), torch.tensor([1.5, 2.0])
    score, weights = criterion(Loss(), torch.ones(4)), {"main": 1, "local": 2}
    found = total_loss(outputs, labels, score, weights, targets=soft_targets(taught))
    assert found == pytest.approx(total_loss(outputs, taught, score, weights, taught[:, None, None].expand(2, 6, 6)))


def test_a_network_learns_the_grades_from_the_teacher_alone(recipe, stills, tmp_path):
    how, data = load_recipe(recipe), load_data(stills).stills
    network = fit(how, data, tmp_path, make_accelerator("no"))
    assert load_file(tmp_path / "teacher.safetensors")["probabilities"].shape == (8, 8, 4)
    assert (infer(network, data, how.preparation)[0].argmax(1) == [still.grade for still in data]).mean() > 0.8


def test_a_killed_run_keeps_the_teachers_grades_and_ends_with_the_same_weights(recipe, stills, tmp_path):
    words = ["--data", str(stills), "--recipe", recipe, "--folds", "0", "--no-bundle", "--out"]
    killed, whole = (tmp_path / name / "fold_0" for name in ("killed", "whole"))
    with running("trainer", *words, killed.parent):
        until((killed / "checkpoint.pt").exists)
    written = (killed / "teacher.safetensors").stat().st_mtime_ns
    assert main([*words, str(killed.parent)]) == main([*words, str(whole.parent)]) == 0
    assert (killed / "teacher.safetensors").stat().st_mtime_ns == written
    ends = (torch.load(run / "checkpoint.pt", weights_only=True)["network"] for run in (killed, whole))
    torch.testing.assert_close(*ends, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("model", "message"), [("resnet18", "plain vision transformer"), ("vit_none", "unknown model")]
)
def test_an_unfit_teacher_is_refused_before_the_start_trains(model, message, recipe, stills, tmp_path):
    how = load_recipe(recipe, [f"teacher.model={model}", "start.epochs=1"])
    with pytest.raises(GraderError, match=message):
        fit(how, load_data(stills).stills, tmp_path, make_accelerator("no"))
    assert not (tmp_path / "start").exists()


def test_each_phase_of_two_rounds_has_its_own_views_and_grades(stills, tmp_path):
    small = ["model={name='resnet18_sop', reduced=8}", "precision=no"]
    for phase in ("", "start.", "start.start."):
        small += [f"{phase}max_steps=2", f"{phase}preparation.size=48"]
    small += [f"{phase}teacher={{model='test_vit', pretrained=false, size=48}}" for phase in ("", "start.")]
    how, data = load_recipe("redistilled", small), load_data(stills).stills
    fit(how, data, tmp_path, make_accelerator("no"))
    grades = [still.grade for still in data]
    seen = [list(draws(phase, grades, range(2), 2, slice(None))) for phase in (how, how.start, how.start.start)]
    assert len({seed for steps in seen for step in steps for _, seed in step}) == 3 * 2 * how.batch
    first, second = (load_file(run / "teacher.safetensors")["probabilities"] for run in (tmp_path / "start", tmp_path))
    assert first.shape == second.shape and not first.equal(second)
