"""A network that learns a teacher's grades, on small drawings."""

from pathlib import Path

import pytest
import torch
from helpers import running, until
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy

from streamer import GraderError
from trainer import create_model
from trainer.__main__ import main
from trainer.data.layouts import load_data
from trainer.data.stills import Still
from trainer.recipes.schema import Loss, Teacher, load_recipe
from trainer.training.draws import draws
from trainer.training.loop import fit, make_accelerator
from trainer.training.losses import criterion, soft_targets, total_loss
from trainer.training.predict import infer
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
    found = grade_views(transformer, None, views, make_accelerator())
    assert found.argmax(2).tolist() == [[0, 1, 2, 3] * 2] * 6


def test_the_start_has_half_of_the_say():
    transformer = load_transformer(Teacher(model="test_vit", pretrained=False, size=48))
    start = create_model("resnet18_sop", reduced=8)
    for layer in start.classifiers():
        layer.weight.data.zero_()
        layer.bias.data.zero_()
    start.head.first.fc.bias.data[3] = 2
    alone, both = (grade_views(transformer, each, batches(), make_accelerator()) for each in (None, start))
    torch.testing.assert_close(both, ((alone.log() + torch.tensor([0, 0, 0, 2])) / 2).softmax(2))


def test_later_epochs_repeat_the_graded_views(recipe):
    steps = list(draws(load_recipe(recipe), [Still(Path(), k % 4) for k in range(16)], range(10), 2, slice(None)))
    assert steps[:4] == steps[4:8] and steps[8:] == steps[:2] and steps[:2] != steps[2:4]


def test_targets_replace_the_labels_and_a_view_without_a_grade_teaches_only_the_gate():
    outputs = {"main": torch.randn(3, 4), "state": torch.randn(3, 8)}
    labels, taught, states = torch.tensor([0, 3, torch.nan]), torch.tensor([1.5, 2, 0]), torch.tensor([0, 0, 1])
    batch = {"grade": labels, "state": states, "targets": soft_targets(taught)}
    found = total_loss(outputs, batch, criterion(Loss(), torch.ones(4)), {"main": 1, "state": 2})
    expected = cross_entropy(outputs["main"][:2], soft_targets(taught[:2])) + 2 * cross_entropy(
        outputs["state"], states
    )
    assert found == pytest.approx(expected)


def test_a_network_learns_the_grades_from_the_teacher_alone(recipe, stills, tmp_path):
    how, data = load_recipe(recipe), load_data(stills).stills
    network = fit(how, data, tmp_path, make_accelerator())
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
        fit(how, load_data(stills).stills, tmp_path, make_accelerator())
    assert not (tmp_path / "start").exists()
