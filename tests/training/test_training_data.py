"""Layouts, folds, recipes and augmentation."""

import csv
import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from PIL import Image

from streamer import GraderError
from streamer.model.preparation import Preparation
from streamer.picture.views import read_picture
from trainer.augment.degrade import enhance
from trainer.augment.drawn import add_stool
from trainer.augment.views import Augmented
from trainer.data import published
from trainer.data.folds import make_folds
from trainer.data.layouts import load_data
from trainer.data.stills import Still, check_readable
from trainer.recipes.schema import RECIPES, Augmentation, load_recipe
from trainer.training.loop import make_optimiser, make_schedule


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
        [0, 1.5],
    ] and "normal mucosa" in data.note


def test_gastrovision_as_published_beside_hyperkvasirs_stool(tmp_path):
    model_labelled = next(name for name, label in csv.reader(published._MODEL_LABELS.open()) if label == "other_light")
    normal = "Gastrovision/Normal mucosa and vascular pattern in the large bowel"
    for name in (
        f"{normal}/a.jpg",
        "Gastrovision/Colon polyps/b.jpg",
        f"Gastrovision/Colon polyps/{model_labelled}",
        "Gastrovision/Pylorus/c.jpg",
        "x/bbps-0-1/d.jpg",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    data = load_data(tmp_path)
    assert [(still.kind, still.grade) for still in data.stills] == [
        ("polyp", 0),
        ("normal", 0),
    ] and data.name == "GastroVision"
    assert [still.state for still in data.unreadable] == ["other_light", "stool"]


@pytest.mark.parametrize("heading", ["Patient code", "PID", "Case ID"])
def test_training_says_which_column_names_the_patient(heading, tmp_path, capsys):
    (tmp_path / "t.csv").write_text(f"file,grade,{heading}\na.jpg,1,x\nb.jpg,2,X\nc.jpg,NE,y\nd.jpg,,y\n")
    assert [still.patient for still in load_data(tmp_path / "t.csv", needs_patients=True).stills] == ["x", "x"]
    assert f"{heading!r} names the patient" in (said := capsys.readouterr().err) and "left out 2 rows" in said


@pytest.mark.parametrize(
    ("heading", "kinds", "stops"),
    [("Hospital no", 3, True), ("Akte", 6, True), ("Segment", 5, False), ("ID", 12, False)],
)
def test_training_stops_if_an_unused_column_might_name_the_patient(heading, kinds, stops, tmp_path):
    (tmp_path / "t.csv").write_text(f"file,grade,{heading}\n" + "".join(f"{k}.jpg,1,v{k % kinds}\n" for k in range(12)))
    with pytest.raises(GraderError, match=f"{heading!r} might be one") if stops else nullcontext():
        assert len(load_data(tmp_path / "t.csv", needs_patients=True).stills) == 12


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
    assert np.abs(plain.numpy().astype(int) - recipe.preparation(read_picture(data[9].path, 256))).mean() < 1


WALL = np.full((96, 96, 3), (210, 140, 115), np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_drawn_stool_is_yellow_and_covers_its_share(seed):
    stool = add_stool(WALL, 0.3, np.random.default_rng(seed)).astype(float)
    covered = (stool != WALL).any(2)
    assert 0.2 < covered.mean() < 0.4 and stool[covered, 2].sum() / stool[covered, 1].sum() < 115 / 140


def test_enhancing_deepens_blood_and_leaves_a_shadow_alone():
    marked = WALL.copy()
    marked[20:24], marked[70:74] = (200, 110, 95), (105, 70, 57)
    change = enhance(marked, 1, 6).astype(int) - marked
    assert change[22, 0, 1] < -10 and np.abs(change[60:]).max() <= 2 and not change[..., 0].any()


def test_a_patch_gives_its_grade_to_the_view_and_only_to_its_own_positions(stills):
    data = load_data(stills).stills
    views = [Augmented(data, Preparation(64), Augmentation(patchy=1))[31, seed] for seed in range(10)]
    assert all(view["grade"] == 3 and 0.2 < (view["local"] == 3).float().mean() < 0.8 for view in views)


def test_the_papers_schedules():
    def rates(name, per_epoch, total, steps):
        how = load_recipe(name).optimiser
        optimiser = make_optimiser(torch.nn.Linear(1, 1), how)
        schedule = make_schedule(optimiser, how, per_epoch, total)
        return [schedule.step_update(step) or optimiser.param_groups[0]["lr"] / how.lr for step in steps]

    assert rates("phf3", 7, 350, (0, 63, 70, 343)) == pytest.approx([1, 1, 0.1, 1e-4])
    assert rates("coatnet", 2, 400, (0, 10, 205, 399)) == pytest.approx([0.1, 1, 0.5, 0], abs=1e-3)


def test_coatnets_views_are_mirrored_and_never_upside_down(tmp_path):
    Image.fromarray(np.dstack([*np.mgrid[50:250, 50:250], np.full((200, 200), 99)]).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    recipe = load_recipe("coatnet", ["augmentation.randaugment=''", "augmentation.erase=0"])
    views = [
        Augmented([Still(tmp_path / "a.png", 0)], recipe.preparation, recipe.augmentation)[0, seed]["frames"].int()
        for seed in range(40)
    ]
    down, across = np.array([(view[-1, 0, 0] - view[0, 0, 0], view[0, -1, 1] - view[0, 0, 1]) for view in views]).T
    assert (down > 0).all() and 10 < (across < 0).sum() < 30 and down.min() < 90 < 180 < down.max()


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
    mine.write_text('start = "default"\nmodel.name = "phf3_small"\n')
    recipe = load_recipe(str(mine), ["start.start=default", "start.start.epochs=3"])
    assert (recipe.start.epochs, recipe.start.start.epochs) == (load_recipe("default").epochs, 3)
    assert recipe.start.start.model == recipe.start.model == {"name": "phf3_small"}
    assert load_recipe("default", ["start=default", "start.epochs=2"]).start.epochs == 2
    mine.write_text(f"start = {json.dumps(str(mine))}\n")
    with pytest.raises(GraderError, match="starts from itself"):
        load_recipe(str(mine))


def test_a_recipe_changes_single_values_of_the_one_it_extends(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('extends = "default"\nepochs = 3\noptimiser.lr = 0.1\nloss.weights = { main = 2 }\n')
    assert load_recipe(str(mine)) == load_recipe("default", ["epochs=3", "optimiser.lr=0.1", "loss.weights={main=2}"])
    assert load_recipe("phf3-small").model == {"name": "phf3_small", "pretrained": True, "sop_steps": 8}
    for base, message in ((str(mine), "extends itself"), ("absent", "absent: no such recipe")):
        mine.write_text(f"extends = {json.dumps(base)}\n")
        with pytest.raises(GraderError, match=message):
            load_recipe(str(mine))
