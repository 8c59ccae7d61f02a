"""Layouts, folds, recipes and augmentation."""

import json
import shutil

import numpy as np
import pytest

from streamer import GraderError, sample
from streamer.model.preparation import Preparation
from streamer.picture.views import read_picture
from trainer.augment.degrade import enhance
from trainer.augment.drawn import add_stool, add_vessels
from trainer.augment.patches import add_lumen, add_lump, flattest
from trainer.augment.views import Augmented
from trainer.data.folds import make_folds
from trainer.data.stills import Still, check_readable
from trainer.data.layouts import load_data
from trainer.recipes.schema import RECIPES, Augmentation, load_recipe
from trainer.training.loop import learning_rate


def test_folds_keep_each_patient_on_one_side(stills):
    folds = make_folds(load_data(stills), 4, 0).values()
    assert sum(len(fold.validation) for fold in folds) == 32
    assert all(not {s.patient for s in fold.train} & {s.patient for s in fold.validation} for fold in folds)


def test_copies_without_ids_stay_together(stills, tmp_path):
    for index, path in enumerate(sorted(stills.glob("*/*"))):
        (folder := tmp_path / path.parent.name.replace("Mayo ", "MES_")).mkdir(exist_ok=True)
        for copy in "ab":
            shutil.copy(path, folder / f"{index}{copy}.BMP")
    for fold in make_folds(load_data(tmp_path), 4, 0).values():
        assert len({still.path.stem[:-1] for still in fold.validation}) == len(fold.validation) / 2


def test_limuc_with_its_fold_lists_and_a_leak(stills, tmp_path):
    shutil.copytree(stills, tmp_path / "train_and_validation_sets", ignore=shutil.ignore_patterns("*patient_7_*"))
    shutil.copytree(stills, tmp_path / "test_set", ignore=shutil.ignore_patterns("*patient_[0-6]_*"))
    (lists := tmp_path / "lists" / "fold_0").mkdir(parents=True)

    def write(name, patients, grades=range(4)):
        (lists / name).write_text(
            json.dumps({f"Mayo {g}": [f"UC_patient_{p}_{g}.bmp" for p in patients] for g in grades})
        )

    write("train.json", range(5), range(3))
    write("val.json", [6])
    data = load_data(tmp_path)
    (fold,) = make_folds(data, 10, 0).values()
    assert (len(data.test), len(fold.train), len(fold.validation)) == (4, 15, 4)
    write("val.json", [4], [3])
    with pytest.raises(GraderError, match="leak: patient 4 in both"):
        make_folds(load_data(tmp_path), 10, 0)


def test_hyperkvasir_as_published(tmp_path):
    classes = ["polyp", "ulcerative-colitis-grade-1-2", "ulcerative-colitis-grade-3", "cecum"]
    for index, name in enumerate(classes):
        (folder := tmp_path / "labeled-images" / "lower-gi-tract" / name).mkdir(parents=True)
        (folder / f"{index}.jpg").touch()
    rows = "".join(f"{index}.jpg;{name};{index % 2}\n" for index, name in enumerate([*classes, "polyp"]))
    (tmp_path / "5_fold_split.csv").write_text("file-name;class-name;split-index\n" + rows)
    data = load_data(tmp_path)
    assert [[still.grade for still in fold.validation] for fold in data.folds.values()] == [
        [0, 3],
        [1.5],
    ] and "proxy" in data.note


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.jpg;1;007;0\nb.jpg;2;7,0;1", "leak: patient 7"),
        ("a.jpg;1;p1;0\nb.jpg;2;;1", "line 3: the patient is empty"),
        ("a.jpg;1;p1;0\na.jpg;2;p1;0", "line 3: a.jpg is listed before"),
    ],
)
def test_a_table_that_would_leak_or_contradict_itself(tmp_path, rows, cause):
    (tmp_path / "t.csv").write_text("File;MES;Patient;Fold\n" + rows)
    with pytest.raises(GraderError, match=cause):
        make_folds(load_data(tmp_path / "t.csv"), 2, 0)


def test_all_unreadable_images_are_named(stills, tmp_path):
    good = next(stills.glob("*/*"))
    (tmp_path / "cut.bmp").write_bytes(good.read_bytes()[:500])
    with pytest.raises(GraderError, match=r"(?s)2 of 3 images.*cut\.bmp.*gone\.jpg"):
        check_readable([Still(path, 0) for path in (good, tmp_path / "cut.bmp", tmp_path / "gone.jpg")])


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.toml")))
def test_augmentation_is_seeded_and_without_it_training_sees_what_the_streamer_sees(name, stills):
    recipe, data = load_recipe(name), load_data(stills).stills
    augmented = Augmented(data, recipe.preparation, recipe.augmentation)
    first, again, other = (augmented[9, seed]["frames"] for seed in (1, 1, 2))
    assert first.equal(again) and not first.equal(other)
    plain = Augmented(data, recipe.preparation, Augmentation())[9, 1]["frames"]
    assert np.array_equal(plain, recipe.preparation(read_picture(data[9].path, 256)))


def test_a_lent_lumen_is_dark_and_leaves_the_mucosa_its_colour():
    wall, tube = np.full((96, 96, 3), (200, 150, 90), np.uint8), sample.picture(2, 0, 96)
    view = add_lumen(wall, [wall, tube, wall], np.random.default_rng(0)).reshape(-1, 3).astype(float)
    order = tube[..., 0].argsort(None)
    assert view[order[:100]].mean() < 0.4 * wall.mean()
    lit = view[order[-3000:]].mean(0)
    assert lit[2] / lit[1] == pytest.approx(90 / 150, abs=0.02)


def test_a_lump_leaves_most_of_the_view_that_was_graded():
    severe, healthy = sample.picture(3, 0, 96), sample.picture(0, 5, 96)
    for seed in range(20):
        assert 0.05 < (add_lump(severe, healthy, np.random.default_rng(seed)) != severe).any(2).mean() < 0.5


WALL = np.full((96, 96, 3), (210, 140, 115), np.uint8)


def test_a_close_up_is_of_the_wall_rather_than_the_lumen_or_a_hidden_part():
    shown, half_hidden = np.full((96, 96), 255, np.uint8), np.tri(96, dtype=np.uint8) * 255
    views = [(sample.picture(0, 0, 96), shown), (WALL + 20, half_hidden), (WALL, shown), (WALL // 9, shown)]
    assert np.array_equal(flattest(views), WALL)


@pytest.mark.parametrize("seed", range(5))
def test_drawn_vessels_are_red_and_drawn_stool_is_yellow_and_leaves_most_of_the_wall(seed):
    vessels, stool = (draw(WALL, np.random.default_rng(seed)).astype(float) for draw in (add_vessels, add_stool))
    kept = (vessels / WALL).mean((0, 1))
    assert kept[1] < kept[2] < kept[0] < 1
    covered = (stool != WALL).any(2)
    assert 0 < covered.mean() < 0.4 and stool[covered, 2].sum() / stool[covered, 1].sum() < 115 / 140


def test_enhancing_deepens_blood_and_leaves_a_shadow_alone():
    marked = WALL.copy()
    marked[20:24], marked[70:74] = (200, 110, 95), (105, 70, 57)
    change = enhance(marked, 1, 6).astype(int) - marked
    assert change[22, 0, 1] < -10 and np.abs(change[60:]).max() <= 2 and not change[..., 0].any()


def test_only_healthy_stills_get_drawn_vessels(stills):
    data, preparation = load_data(stills).stills, load_recipe("default").preparation
    plain, drawn = (Augmented(data, preparation, Augmentation(vessels=chance)) for chance in (0, 1))
    changed = [not plain[index, 0]["frames"].equal(drawn[index, 0]["frames"]) for index in range(len(data))]
    assert changed == [still.grade == 0 for still in data]


def test_the_papers_schedules():
    assert [learning_rate(load_recipe("phf3"), 7 * epoch, 7, 350) for epoch in (0, 9, 10, 49)] == pytest.approx(
        [1e-3, 1e-3, 1e-4, 1e-7]
    )
    rates = [learning_rate(load_recipe("coatnet"), step, 2, 400) / 3.125e-5 for step in (4, 10, 205, 399)]
    assert rates == pytest.approx([0.5, 1, 0.5, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("start.epochs=0", "start.epochs"),
        ("loss.alhpa=2", "loss.alhpa"),
        ("epochs=0", "epochs"),
        ("epochs", "key=value"),
    ],
)
def test_a_misspelt_setting_is_an_error(override, cause):
    with pytest.raises(GraderError, match=cause):
        load_recipe("default", [override])


def test_a_start_may_have_a_start_but_not_be_its_own(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('start = "packaged"\nmodel.name = "phf3_small"\n')
    recipe = load_recipe(str(mine), ["start.start.epochs=3"])
    assert (recipe.start.epochs, recipe.start.start.epochs) == (load_recipe("packaged").epochs, 3)
    assert recipe.start.start.model == recipe.start.model == {"name": "phf3_small"}
    assert load_recipe("default", ["start=default", "start.epochs=2"]).start.epochs == 2
    mine.write_text(f"start = {json.dumps(str(mine))}\n")
    with pytest.raises(GraderError, match="starts from itself"):
        load_recipe(str(mine))


def test_a_recipe_changes_single_values_of_the_one_it_extends(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('extends = "patchy"\nepochs = 3\noptimiser.lr = 0.1\nloss.weights = { main = 2 }\n')
    assert load_recipe(str(mine)) == load_recipe("patchy", ["epochs=3", "optimiser.lr=0.1", "loss.weights={main=2}"])
    assert load_recipe("patchy").preparation == load_recipe("efficientnet").preparation != Preparation()
    for base, message in ((str(mine), "extends itself"), ("absent", "absent: no such recipe")):
        mine.write_text(f"extends = {json.dumps(base)}\n")
        with pytest.raises(GraderError, match=message):
            load_recipe(str(mine))
