import av
import cv2
import numpy as np
import pytest
from media import procedure

from streamer import sample
from streamer.gate import READABLE, Gate, assess
from streamer.model.bundle import Bundle
from streamer.model.preparation import Preparation
from streamer.picture.finding import PictureTracker, find_picture
from streamer.pixels import Box, resize
from streamer.sources.stills import read_picture
from trainer.augment import degrade

MUCOSA = sample.picture(2, 1.0, 256)
WARM = (1, 0.85, 0.75)  # a room's lamps, through a processor balanced for its own


def pattern(name):
    with av.open(f"{name}=size=640x480", format="lavfi") as source:
        return next(source.decode()).to_ndarray(format="rgb24")


def recoloured(red, green, blue):
    return (MUCOSA[..., :1] * np.array([red, green, blue])).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("size", [(352, 288), (720, 576), (1920, 1080)])
@pytest.mark.parametrize(
    ("picture", "state"),
    [
        (MUCOSA, READABLE),
        ((sample.picture(3, 0, 256) * (1, 0.4, 0.4)).astype(np.uint8), READABLE),  # bleeding, not red-out
        (MUCOSA * 0, "no_signal"),
        (MUCOSA * 0 + np.uint8([0, 0, 255]), "no_signal"),
        (pattern("smptebars"), "no_signal"),
        (pattern("smptehdbars"), "no_signal"),
        (MUCOSA // 7, "dark"),
        (cv2.add(MUCOSA, (170, 170, 170, 0)), "glare"),
        (cv2.GaussianBlur(MUCOSA, (0, 0), 6), "blur"),
        (MUCOSA * 0 + np.uint8([200, 40, 30]), "red_out"),
        (recoloured(0.9, 0.7, 0.2), "stool"),
        (recoloured(0.3, 0.7, 0.9), "dye"),
        (recoloured(0.9, 0.9, 0.9), "not_endoscope"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_gate_names_the_reason_at_any_resolution(picture, state, size):
    assert assess(resize(cv2.resize(picture, size), 256, 256)) == state


def with_text(picture, ink):
    for y in (30, 70, 110, 240):
        picture = cv2.putText(picture.copy(), "ID 123456 12:03:44 Name", (5, y), 0, 0.55, ink, 1, cv2.LINE_AA)
    return picture


def scene(name):
    wall = degrade.noise(np.full((256, 256, 3), 200, np.uint8), 4)
    if name == "tiles":
        wall[::32] = wall[:, ::32] = 120
        return cv2.GaussianBlur(wall, (0, 0), 1)
    return with_text(wall, (110, 110, 110))


@pytest.mark.parametrize("qp", [10, 28])
@pytest.mark.parametrize("name", ["tiles", "form"])
def test_a_scene_in_the_colours_of_mucosa_is_not_graded(name, qp):
    assert assess(degrade.h264(degrade.tone(scene(name), WARM), qp)) == "not_endoscope"


@pytest.mark.parametrize(
    "change",
    [
        lambda picture: with_text(picture, (255, 255, 255)),
        lambda picture: cv2.line(picture, (256, 256), (140, 130), (150, 150, 160), 36),
        lambda picture: degrade.h264(degrade.tint(picture, 0.5), 36),
        lambda picture: degrade.jpeg(picture, 10),
        lambda picture: degrade.h264(degrade.tone(picture, (0.8, 0.12, 0.12)), 28),
    ],
    ids=["caption", "instrument", "pale video", "blocks", "bleeding"],
)
def test_real_severe_colitis_is_not_taken_for_a_scene(real_data, change):
    states = [assess(change(read_picture(path, 256))) for path in real_data.glob("hyperkvasir/*grade-3/*.jpg")]
    assert states.count(READABLE) >= 0.9 * len(states) and states.count("not_endoscope") <= 0.02 * len(states)


def test_a_noisy_freeze_is_frozen_and_slow_movement_is_not():
    rng, frozen, slow = np.random.default_rng(0), Gate(), Gate()
    noisy = [frozen((MUCOSA + rng.normal(0, 3, MUCOSA.shape)).clip(0, 255).astype(np.uint8), i / 10) for i in range(30)]
    assert noisy == [READABLE] * 10 + ["frozen"] * 20
    assert {slow(sample.picture(2, i / 300, 256), i / 60) for i in range(90)} == {READABLE}


@pytest.mark.parametrize("noise", [0, 12])
@pytest.mark.parametrize(
    "panel",
    [(0, 0, 0), (60, 60, 60), (235, 235, 235), (10, 40, 140), (212, 208, 200), (20, 15, 15), (70, 40, 80)],
    ids=str,
)
def test_the_picture_is_found_beside_text_and_a_preview(panel, noise):
    frame = np.full((1080, 1920, 3), panel, np.uint8)
    frame[60:1020, 640:1840] = cv2.resize(MUCOSA, (1200, 960))
    frame[760:1016, 60:316] = MUCOSA
    for line in range(12):
        cv2.putText(frame, "ID 123456 NAME", (40, 60 + 50 * line), 0, 1.6, (255, 120, 40), 3)
    frame = degrade.noise(frame, noise)
    assert find_picture(frame) == pytest.approx((640 / 1920, 60 / 1080, 1840 / 1920, 1020 / 1080), abs=0.01)


@pytest.mark.parametrize("panel", [(0, 0, 0), (10, 40, 140)], ids=str)
@pytest.mark.parametrize("overlap", [0, 120])
@pytest.mark.parametrize("flips", [(), (0,), (1,), (0, 1)], ids=str)
def test_a_preview_that_touches_the_picture_does_not_bring_in_the_name(panel, overlap, flips):
    frame = np.full((1080, 1920, 3), panel, np.uint8)
    frame[60:1020, 640:1840] = cv2.resize(MUCOSA, (1200, 960))
    alone = find_picture(np.flip(frame, flips).copy())
    frame[700:1020, 260 + overlap : 640 + overlap] = cv2.resize(MUCOSA[40:-40, 40:-40], (380, 320))
    for line in range(6):
        cv2.putText(frame, "ID 123456 NAME", (200, 100 + 50 * line), 0, 1.6, (255, 255, 255), 3)
    assert find_picture(np.flip(frame, flips).copy()) == pytest.approx(alone, abs=0.01)


def test_an_even_dark_lumen_at_one_side_is_no_panel():
    assert find_picture(cv2.circle(MUCOSA.copy(), (200, 128), 75, (34, 26, 26), -1)) == find_picture(MUCOSA)


def test_a_passing_shadow_leaves_the_box_alone():
    tracker, frame = PictureTracker(), procedure()[20].copy()
    for second in range(8):
        tracker.look(frame, second)
    steady, frame[:, 550:] = tracker.box, 0
    for second in range(8, 12):
        tracker.look(frame, second)
    assert tracker.box == steady == pytest.approx((256 / 720, 16 / 480, 704 / 720, 464 / 480), abs=0.01)


def test_the_default_model_sees_neither_inset_nor_text():
    marked = MUCOSA.copy()
    marked[168:, :100] = (20, 170, 140)
    marked[:, :59] = 255
    preparation = Bundle.load().preparation
    assert np.array_equal(preparation(marked), preparation(MUCOSA))


def test_balance_removes_a_colour_cast_and_clahe_adds_contrast():
    balanced = Preparation(64, balance=True)
    assert np.abs(balanced((MUCOSA * (0.7, 0.8, 1)).astype(np.uint8)).astype(int) - balanced(MUCOSA)).mean() < 1.5
    detail = [cv2.Laplacian(Preparation(224, Box(), clahe=clahe)(MUCOSA), cv2.CV_32F).std() for clahe in (False, True)]
    assert detail[1] > 1.2 * detail[0]


def test_real_graded_stills_stay_readable_and_severe_ones_are_never_red_out(real_data):
    states = {path: assess(read_picture(path, 256)) for path in real_data.glob("hyperkvasir/ulcerative*/*.jpg")}
    assert np.mean([state == READABLE for state in states.values()]) >= 0.9
    assert "red_out" not in states.values()
    dyed = real_data.glob("hyperkvasir-extra/dyed*/*")
    assert {assess(read_picture(path, 256)) for path in dyed} == {"dye"}
