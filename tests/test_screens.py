"""The picture is found on a screen that shows more, and the name beside it stays out."""

import av
import cv2
import numpy as np
import pytest
from helpers import command, rows_in
from media import write_video
from PIL import Image

from benchmarks import screens
from benchmarks.screens import SCREENS, box_at, draw, misses
from streamer import sample
from streamer._cli.main import main
from streamer.picture.finding import PictureTracker, find_picture
from streamer.pixels import WHOLE, resize
from streamer.record.pictures import Pictures
from streamer.sources.stills import read_picture, read_still
from trainer.augment import degrade

DRAWINGS = [sample.picture(grade, time_s, 256) for grade in range(4) for time_s in (0, 3)]
DARK = DRAWINGS[0] * 0
MAIN, BESIDE = (340, 30, 560, 480), (40, 260, 280, 240)
LEFT, RIGHT = (20, 120, 450, 400), (490, 120, 450, 400)
RIGHT_ON = (False, False)


def moving(grade, look):
    return sample.picture(grade, look / 2, 256)


def boxes_of(frames):
    tracker = PictureTracker()
    return [tracker.look(frame, look / 2) or tracker.box for look, frame in enumerate(frames)]


@pytest.mark.parametrize("fade", [0, 0.5])
@pytest.mark.parametrize("colour", screens.PLAIN + screens.WARM, ids=str)
def test_a_panel_of_any_colour_stays_out(colour, fade):
    for picture in DRAWINGS[::2]:
        screen = degrade.jpeg(draw([MAIN], [picture], colour, fade), 85)
        assert misses(find_picture(screen), box_at(MAIN)) == RIGHT_ON


@pytest.mark.parametrize("colour", [*screens.WARM, (70, 40, 80)], ids=str)
def test_a_panel_beside_a_dark_picture_is_not_taken_for_it(colour):
    views = [moving(0, look) for look in range(4)] + [DARK] * 20
    frames = [degrade.jpeg(draw([MAIN], [view], colour, 0.5), 85) for view in views]
    assert {misses(box, box_at(MAIN)) for box in boxes_of(frames)} == {RIGHT_ON}
    assert find_picture(frames[-1]) is None


@pytest.mark.parametrize("name", SCREENS)
def test_the_picture_is_found_on_random_screens_once_it_has_moved(name):
    rng = np.random.default_rng(1)
    for grade in [0, 1, 2, 3] * 2:
        show, true = screens.screen_of(name, DRAWINGS, rng)
        assert misses(boxes_of(show(moving(grade, look)) for look in range(20))[-1], true) == RIGHT_ON


@pytest.mark.parametrize("colour", [(0, 0, 0), (45, 45, 48)], ids=str)
def test_mucosa_in_a_blue_light_is_not_passed_over_for_the_panel(colour):
    for picture in DRAWINGS[:4]:
        screen = draw([MAIN], [degrade.tone(picture, (0.55, 1, 1.35))], colour)
        assert misses(find_picture(degrade.h264(degrade.noise(screen, 3), 24)) or WHOLE, box_at(MAIN)) == RIGHT_ON


def overlaid(rows, columns, colour):
    def change(picture):
        shown = picture.copy()
        shown[rows, columns] = resize(picture, *shown[rows, columns].shape[1::-1]) if colour is None else colour
        return shown

    return change


OVERLAYS = {
    "inset": overlaid(slice(128, None), slice(128), (20, 160, 130)),
    "preview": overlaid(slice(128, None), slice(128, None), None),
    "instrument": overlaid(slice(110, None), slice(150, 176), (90, 90, 100)),
    "detector's box": lambda picture: cv2.rectangle(picture.copy(), (70, 50), (200, 190), (0, 255, 0), 2),
    "JPEG's blocks": lambda picture: degrade.jpeg(picture, 10),
    "long bar": overlaid(slice(190, 210), slice(10, 170), (10, 10, 120)),
    "H.264's blocks": lambda picture: degrade.h264(picture, 44),
}
CUTS = pytest.mark.xfail(reason="a limit that docs/recordings.md gives", strict=True)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[CUTS] if name in ("long bar", "H.264's blocks") else []) for name in OVERLAYS]
)
def test_what_lies_over_a_still_does_not_cut_it(name):
    assert {misses(find_picture(OVERLAYS[name](picture)), WHOLE) for picture in DRAWINGS} == {RIGHT_ON}


@pytest.mark.parametrize("name", OVERLAYS)
def test_nor_does_it_cut_a_picture_that_has_moved(name):
    boxes = boxes_of(OVERLAYS[name](moving(2, look)) for look in range(24))
    assert {misses(box, WHOLE) for box in boxes[2:]} == {RIGHT_ON}


def test_a_capture_is_not_followed_while_the_picture_is_dark():
    views = [DARK if 6 <= look < 40 else moving(0, look) for look in range(46)]
    boxes = boxes_of(draw([MAIN, BESIDE], [view, DRAWINGS[6]], (0, 0, 0)) for view in views)
    assert {misses(box, box_at(MAIN)) for box in boxes} == {RIGHT_ON}


def test_a_picture_that_appears_takes_over_from_a_capture():
    views = [DARK] * 20 + [moving(0, look) for look in range(3)]
    boxes = boxes_of(draw([MAIN, BESIDE], [view, DRAWINGS[6]], (0, 0, 0)) for view in views)
    assert {misses(box, box_at(MAIN)) for box in boxes[21:]} == {RIGHT_ON}


def test_a_frozen_picture_is_kept_beside_a_sub_screen_that_goes_on():
    frames = (draw([MAIN, BESIDE], [moving(2, min(look, 6)), moving(2, look)], (0, 0, 0)) for look in range(60))
    assert {misses(box, box_at(MAIN)) for box in boxes_of(frames)} == {RIGHT_ON}


def test_of_two_equal_views_one_is_followed():
    frames = [draw([LEFT, RIGHT], [moving(0, look), moving(3, look)], (0, 0, 0)) for look in range(20)]
    frames[10:] = [draw([RIGHT, LEFT], [moving(0, look), moving(3, look)], (0, 0, 0)) for look in range(10, 20)]
    boxes = boxes_of(frames)
    assert any({misses(box, box_at(place)) for box in boxes} == {RIGHT_ON} for place in (LEFT, RIGHT))


@pytest.mark.parametrize(
    ("before", "after", "looks"), [(LEFT, RIGHT, 3), (MAIN, BESIDE, 3), (LEFT, (0, 0, 960, 540), 9)]
)
def test_a_change_of_layout_is_followed(before, after, looks):
    boxes = boxes_of(draw([after if look >= 20 else before], [moving(1, look)], (0, 0, 0)) for look in range(32))
    assert {misses(box, box_at(after)) for box in boxes[20 + looks :]} == {RIGHT_ON}


@pytest.mark.parametrize("colour", [(0, 0, 0), (110, 20, 30)], ids=str)
@pytest.mark.parametrize("grades", [(3, 3), (0, 3)], ids=str)
def test_captures_beside_a_healthy_colon_reach_neither_its_grade_nor_its_pictures(grader, tmp_path, colour, grades):
    places = [(20, 110, 440, 378), *((460 + 160 * (n % 3), 110 + 126 * (n // 3), 160, 126) for n in range(9))]
    captures = [sample.picture(grades[n % 3 > 0], n, 256)[:, ::-1] for n in range(9)]
    frames = [draw(places, [sample.picture(0, index / 5, 384), *captures], colour) for index in range(50)]
    report = grader.analyse(write_video(tmp_path / "screen.mp4", frames, fps=5), tmp_path / "out")
    assert report.mes == 0  # though the first seconds may be of the captures too, until the picture has moved
    assert {row["grade"] for row in rows_in(tmp_path / "out")[25:]} == {"0"}
    pictures = Pictures(tmp_path / "out")
    shapes = [pictures.nearest(time_s).picture().shape for time_s in pictures.times[-5:]]
    assert [width / height for height, width, _ in shapes] == pytest.approx([440 / 378] * 5, abs=0.08)


@pytest.mark.parametrize("colour", screens.WARM, ids=str)
def test_the_annotated_video_shows_no_panel_before_the_picture_appears(tmp_path, colour):
    views = [DARK] * 10 + [moving(0, look) for look in range(15)]
    video = write_video(tmp_path / "screen.mp4", [draw([MAIN], [view], colour, 0.5) for view in views], fps=5)
    assert main([str(video), "--out", str(tmp_path / "out"), "--annotate"]) == 0
    with av.open(tmp_path / "out" / "annotated.mp4") as container:
        shown = [frame.to_ndarray(format="gray")[60:550].max() > 30 for frame in container.decode()]
    assert not any(shown[:10]) and all(shown[18:])


def test_a_sheet_of_stills_is_named_and_a_screen_with_a_preview_is_not(tmp_path):
    (stills := tmp_path / "stills").mkdir()
    Image.fromarray(draw([LEFT, RIGHT], DRAWINGS[::6], (235, 235, 235))).save(stills / "sheet.png")
    Image.fromarray(draw([(340, 60, 480, 420), BESIDE], DRAWINGS[::6], (0, 0, 0))).save(stills / "screen.png")
    result = command("streamer", "--images", stills, "--out", tmp_path / "out")
    assert "sheet.png: it shows several pictures" in result.stderr and "screen.png" not in result.stderr
    result = command("streamer", "--images", stills, "--out", tmp_path / "right", "--crop", ",".join(map(str, RIGHT)))
    assert "several" not in result.stderr
    assert {row["file"]: row["grade"] for row in rows_in(tmp_path / "right", "images.csv")}["sheet.png"] == "3"


@pytest.mark.parametrize("stills", ["hyperkvasir/*/*.jpg", "cp-child/*/*"])
def test_hardly_a_real_still_is_cut(real_data, stills):
    assert np.mean([screens.is_cut(read_still(path)) for path in real_data.glob(stills)]) <= 0.005


def test_dim_smooth_mucosa_is_seldom_taken_for_a_panel(real_data):
    walls = [degrade.h264(read_still(path) // 3, 28) for path in sorted(real_data.glob("cp-child/A/*"))[::4]]
    assert (
        np.mean([find_picture(draw([MAIN], [wall], (0, 0, 0))) is None for wall in walls]) <= 0.1
    )  # 90% stay readable


@pytest.mark.parametrize("name", SCREENS)
def test_real_mucosa_is_followed_on_every_screen(real_data, name):
    pictures = [read_picture(path, screens.VIEW) for path in sorted(real_data.glob("hyperkvasir/*grade-3/*.jpg"))]
    assert sum(screens.in_video(name, pictures, videos=3)) <= 0.15
