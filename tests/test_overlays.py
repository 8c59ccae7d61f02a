"""What lies around or over the mucosa is found, and the mucosa itself is left alone."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from av import VideoFrame
from media import write_video

from benchmarks.clutter import CHANGES
from streamer import Settings, sample
from streamer.border import border_of, surround_of
from streamer.gate import READABLE, Gate
from streamer.insets import insets_of
from streamer.marks import without_marks
from streamer.model.bundle import Bundle
from streamer.model.preparation import Preparation
from streamer.picture.preprocess import Intake
from streamer.pixels import resize
from streamer.sources.stills import read_picture
from trainer.augment import degrade
from trainer.data.layouts import load_data
from trainer.evaluation.predict import CLEAN, Predictions, infer
from trainer.models.weights import load_network
from trainer.recipes.schema import load_recipe
from trainer.training.run import train

WALL = degrade.noise(np.full((256, 256, 3), (170, 100, 80), np.uint8), 6)
ALL = np.full((256, 256), 255, np.uint8)
RADIUS = np.hypot(*(np.mgrid[:256, :256] - 127.5))


def with_inset(picture, inset, left, top, width, height):
    shown = picture.copy()
    shown[top : top + height, left : left + width] = resize(inset, width, height)
    return shown


def found_in(picture):
    return insets_of(picture, surround_of(picture)) > 0


@pytest.mark.parametrize("colour", [(255, 255, 255), (90, 90, 90), (20, 30, 110), (212, 208, 200)], ids=str)
def test_a_surround_of_any_colour_is_found_with_the_black_inside_it(colour):
    field = np.where(RADIUS[..., None] < 115, WALL, np.uint8(0))
    picture = np.where(RADIUS[..., None] < 128, field, np.uint8(colour))
    found = surround_of(degrade.jpeg(degrade.noise(picture, 2), 85)) > 0
    assert found[RADIUS > 115].mean() > 0.99 and not found[RADIUS < 110].any()


def test_even_mucosa_and_glare_in_two_corners_are_no_surround():
    glaring = cv2.rectangle(WALL.copy(), (0, 0), (256, 40), (255, 255, 255), -1)
    assert not surround_of(glaring).any() and not surround_of(cv2.blur(WALL, (9, 9))).any()


@pytest.mark.parametrize("side", [256, 700])
@pytest.mark.parametrize("kind", ["display", "preview", "framed"])
def test_an_inset_at_any_edge_is_found_and_little_else(kind, side):
    preview = degrade.tone(sample.picture(1, 4.0, 256)[50:-50, 50:-50], (0.6, 0.6, 0.6))
    inset = {
        "display": np.full_like(WALL, (20, 170, 140)),
        "preview": preview,
        "framed": cv2.copyMakeBorder(WALL, 6, 6, 6, 6, cv2.BORDER_CONSTANT, value=(230, 230, 230)),
    }[kind]
    for seed in range(20):
        rng = np.random.default_rng(seed)
        width, height = (side * rng.uniform(0.2, 0.42, 2)).astype(int)
        place, turns = (int(side * rng.uniform(0, 0.04)), rng.integers(side - height), width, height), seed % 4
        picture = np.rot90(with_inset(resize(WALL, side, side), inset, *place), turns).copy()
        truth = np.rot90(with_inset(np.zeros((side, side), np.uint8), ALL, *place), turns) > 0
        found = found_in(degrade.h264(picture, 26))
        assert found[truth].mean() > 0.97 and found[~truth].mean() < 0.08


def test_folds_a_codecs_blocks_and_a_box_around_a_polyp_are_no_inset():
    drawings = [sample.picture(index % 4, 1.7 * index, 256) for index in range(12)]
    changes = [CHANGES["none"], CHANGES["a detector's box"], lambda picture: degrade.h264(picture, 38)]
    for picture in (change(drawing) for drawing in drawings for change in changes):
        assert (found_in(picture) & (border_of(picture) == 0)).mean() < 0.01


@pytest.mark.parametrize("ink", [(0, 0, 0), (0, 255, 0), (0, 220, 255), (30, 60, 255), (255, 255, 0)], ids=str)
def test_a_mark_takes_the_colour_around_it(ink):
    marked = cv2.arrowedLine(cv2.rectangle(WALL.copy(), (40, 40), (140, 120), ink, 3), (220, 220), (170, 170), ink, 4)
    before = marked.copy()
    painted = without_marks(marked, ALL)
    assert np.abs(painted.astype(int) - WALL).max() < 30 and np.array_equal(marked, before)
    assert np.array_equal(painted[55:105, 55:125], WALL[55:105, 55:125])


@pytest.mark.parametrize("cast", [(1, 1, 1), (0.75, 1, 1.2), (1, 1, 0.7)], ids=str)
@pytest.mark.parametrize("sign", [(235, 230, 215), (225, 205, 140), (200, 20, 20), (60, 5, 5)], ids=str)
def test_a_thin_ulcer_or_streak_of_blood_is_no_mark_under_any_cast(sign, cast):
    picture = degrade.tone(cv2.line(WALL.copy(), (60, 60), (200, 150), sign, 6), cast)
    assert np.array_equal(without_marks(picture, ALL), picture)


def test_a_black_lumen_is_no_mark():
    picture = cv2.circle(WALL.copy(), (128, 128), 30, (0, 0, 0), -1)
    assert not without_marks(picture, ALL)[RADIUS < 24].any()


@pytest.mark.parametrize("size", [32, 192, 1024])
def test_any_picture_can_be_prepared(size):
    preparation, rng = Preparation(size, balance=True, hide_overlays=True), np.random.default_rng(0)
    squares = [rng.integers(0, 256, (cells, cells, 3), np.uint8) for cells in (1, 2, 5, 40, 256)]
    for picture in (WALL * 0, WALL * 0 + 255, *squares):
        picture = cv2.resize(picture, (preparation.picture_size,) * 2, interpolation=cv2.INTER_NEAREST)
        assert preparation(picture).shape == (size, size, 3)


@pytest.mark.parametrize("left", [4, 150])
def test_a_frozen_picture_is_frozen_under_a_live_preview(left):
    def states(moving):
        gate = Gate()
        for index in range(30):
            preview = degrade.tone(sample.picture(3, index / 2, 256)[50:-50, 50:-50], (0.6, 0.6, 0.6))
            picture = with_inset(sample.picture(2, 1 + moving * index / 50, 256), preview, left, 150, 100, 100)
            yield gate(degrade.noise(picture, 2, index), index / 10)

    assert list(states(moving=False)) == [READABLE] * 10 + ["frozen"] * 20
    assert set(states(moving=True)) == {READABLE}


@pytest.mark.parametrize(("fps", "most_late"), [(5, 0), (30, 4), (60, 9)])
def test_a_video_hides_an_inset_as_a_still_does_soon_after_it_comes_or_goes(fps, most_late):
    preparation, display = Preparation(hide_overlays=True), np.full_like(WALL, (20, 170, 140))
    intake, late = Intake("test", preparation, Settings(crop=(0, 0, 256, 256), pictures=False)), np.zeros(3, int)
    for index in range(3 * fps):
        picture = np.roll(sample.picture(2, 1.0, 256), 3 * index, 1) // 2 + WALL // 2
        picture = with_inset(picture, display, 180, 4, 72, 72) if index // fps == 1 else picture
        taken = intake(index / fps, VideoFrame.from_ndarray(picture, format="rgb24"))
        late[index // fps] += not np.array_equal(taken.prepared, preparation(taken.square))
    assert late[0] == 0 and late.max() <= most_late


def test_real_mucosa_is_seldom_touched(real_data):
    hiding = Bundle.load().preparation
    plain = replace(hiding, hide_overlays=False, hide_border=True)
    paths = [*real_data.glob("hyperkvasir/*grade-[23]/*.jpg"), *(real_data / "cp-child" / "B").rglob("*.jpg")]
    pictures = (read_picture(path, 256) for path in paths)
    changed = np.array([(cv2.absdiff(hiding(each), plain(each)).max(2) > 8).mean() for each in pictures])
    assert len(changed) > 600 and (changed > 0.02).mean() < 0.01


def test_a_real_severe_procedure_with_a_preview_and_a_detector_is_severe(grader, real_data, tmp_path):
    frames = []
    for path in sorted(real_data.glob("hyperkvasir/*grade-3/*.jpg"))[:60]:
        picture = CHANGES["a detector's box"](CHANGES["a small copy in a corner"](read_picture(path, 256)))
        frames.append(cv2.copyMakeBorder(resize(picture, 560, 480), 0, 0, 160, 0, cv2.BORDER_CONSTANT))
    report = grader.analyse(write_video(tmp_path / "cluttered.mp4", frames, fps=5), tmp_path / "out")
    assert report.mes == 3 and report.seconds_per_grade[3] > 0.9 * report.readable_s


def test_a_run_reports_on_what_its_bundle_will_see(stills, tmp_path):
    for path in stills.rglob("*.bmp"):
        (copy := tmp_path / "marked" / path.relative_to(stills)).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(copy), CHANGES["two arrows"](read_picture(path, 256))[..., ::-1])
    small = ["model={name='resnet18_sop', reduced=8}", "precision=no", "preparation.size=64", "max_steps=1", "batch=8"]
    recipe = load_recipe("default", [*small, "refit=false", "shifts=false", "serving.hide_overlays=true"])
    bundle = train(recipe, data := load_data(tmp_path / "marked"), tmp_path / "run", [0])
    reported = Predictions.load(tmp_path / "run" / "fold_0" / "validation.json")
    held = [next(still for still in data.stills if name.endswith(still.path.name)) for name in reported.files]
    network = load_network(bundle)[0]
    served, trained = (infer(network, held, each)[0] for each in (bundle.preparation, recipe.preparation))
    assert np.abs(served - reported.logits[CLEAN]).max() < 1e-3 < np.abs(trained - served).max()
