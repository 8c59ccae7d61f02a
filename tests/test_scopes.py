"""A grade doesn't depend on a processor's enhancement, nor on a scope's light, fringes or grain."""

import numpy as np
import pytest
from helpers import LIMIT
from PIL import Image

from benchmarks.scopes import LOOKS, main
from streamer import sample
from streamer.sources.stills import read_picture
from trainer.augment import scopes
from trainer.augment.views import Augmented
from trainer.data.layouts import load_data
from trainer.recipes.schema import load_recipe
from trainer.training.run import train
from trainer.training.teacher import as_taught

DRAWING = sample.picture(2, 1.0, 256)


def graded(grader, pictures, look, folder):
    folder.mkdir()
    for index, picture in enumerate(pictures):
        Image.fromarray(LOOKS[look](picture)).save(folder / f"{index}.bmp")
    grades = [still.grade for still in grader.grade_folder(folder, folder / "out") if still.grade is not None]
    assert len(grades) >= 0.9 * len(pictures) > 0
    return np.array(grades)


def test_a_fringe_moves_red_and_blue_apart_and_leaves_green():
    fringed = scopes.fringe(DRAWING, right=2, down=1)
    assert np.array_equal(fringed[1:, 2:, 0], DRAWING[:-1, :-2, 0])
    assert np.array_equal(fringed[..., 1], DRAWING[..., 1])
    assert np.array_equal(fringed[:-1, :-2, 2], DRAWING[1:, 2:, 2])


def test_light_falls_off_from_its_centre_by_the_given_share():
    lit = scopes.vignette(np.full((101, 101, 3), 100, np.uint8), 0.5, (0.5, 0))[..., 0]
    assert (lit[50, 0], lit[50, 50], lit[0, 0], lit[50, 100]) == (110, 60, 60, 15)


@pytest.mark.parametrize("side", [33, 192])
def test_every_look_changes_the_picture_and_keeps_what_it_shows(side):
    picture = sample.picture(3, 0.5, side)
    for seed in range(40):
        shown = scopes.random_scope(picture, np.random.default_rng(seed))
        assert shown.shape == picture.shape and shown.dtype == np.uint8 and not np.array_equal(shown, picture)
        assert np.corrcoef(shown.ravel(), picture.ravel())[0, 1] > 0.5


def test_the_teacher_sees_the_same_view_without_the_look(stills):
    how, data = load_recipe("steadied", ["augmentation.scope=1", "preparation.size=96"]), load_data(stills).stills
    student, teacher, plain = (
        [Augmented(data, each.preparation, each.augmentation)[seed, seed]["frames"].numpy() for seed in range(12)]
        for each in (how, as_taught(how), load_recipe("shipped", ["preparation.size=96"]))
    )
    assert np.array_equal(teacher, plain)
    assert all(0.5 < np.corrcoef(a.ravel(), b.ravel())[0, 1] < 0.9999 for a, b in zip(student, teacher, strict=True))


def test_the_benchmark_compares_a_runs_last_two_phases_and_trains_nothing(stills, tmp_path, capsys):
    small = ["start={epochs=1, batch=8, preparation={size=48}}", "model={name='resnet18_sop', reduced=8}"]
    how = load_recipe("steadied", [*small, "precision=no", "preparation.size=48", "max_steps=2", "shifts=false"])
    train(how, load_data(stills), tmp_path, only=[0], bundle=False)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    main(str(tmp_path), str(stills), str(stills / "Mayo 0"))
    assert capsys.readouterr().out.count("%") == 2 * len(LOOKS)
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


@pytest.mark.parametrize("look", ["local contrast raised", pytest.param("the same, strongly", marks=LIMIT)])
def test_another_hospitals_healthy_mucosa_stays_mild_when_enhanced(grader, real_data, look, tmp_path):
    pictures = [read_picture(path, 256) for path in sorted(real_data.glob("cp-child/A/*"))]
    assert (graded(grader, pictures, look, tmp_path / "stills") >= 2).mean() <= 0.1


@pytest.mark.parametrize("look", ["local contrast raised", "dark edges", "colour fringes", "grain"])
def test_real_colitis_keeps_its_mean_grade(grader, real_data, look, tmp_path):
    pictures = [read_picture(path, 256) for path in sorted(real_data.glob("hyperkvasir/ulcerative*/*.jpg"))[::4]]
    plain, changed = (graded(grader, pictures, each, tmp_path / each).mean() for each in ("none", look))
    assert changed == pytest.approx(plain, abs=0.2)
