"""The default network as a gate, for itself and for other bundles."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import rows_in
from media import write_video
from sklearn.datasets import load_sample_images

from streamer import Grader, sample
from streamer.record.pictures import Pictures
from trainer.augment import degrade, drawn, unreadable


def face():
    """The portrait in Matplotlib's sample data, cut to the face."""
    from matplotlib.cbook import get_sample_data

    return cv2.imread(get_sample_data("grace_hopper.jpg", asfileobj=False), cv2.IMREAD_COLOR_RGB)[130:330, 165:365]


@pytest.mark.parametrize("grade", range(4))
def test_the_drawn_sample_gets_the_grade_that_it_was_drawn_as(grade, grader):
    assert {still.grade for still in grader.grade_stills(sample.picture(grade, 3.1 * k, 320) for k in range(4))} == {
        grade
    }


@pytest.mark.parametrize(
    ("state", "change"),
    [
        ("blur", lambda picture, rng: degrade.defocus(picture, 7)),
        ("blur", lambda picture, rng: degrade.noise(degrade.motion_blur(picture, 45, 20), 3)),
        ("red_out", lambda picture, rng: np.full_like(picture, (200, 48, 32))),
        ("stool", lambda picture, rng: drawn.add_stool(picture, 0.9, rng)),
        ("dye", drawn.add_dye),
        pytest.param(
            "other_light",
            unreadable.other_light,
            marks=pytest.mark.xfail(reason="the gate misses much narrow-band light"),
        ),
        ("no_signal", lambda picture, rng: np.full_like(picture, (0, 0, 200))),
        ("no_signal", lambda picture, rng: rng.integers(0, 256, picture.shape, np.uint8)),
    ],
)
def test_each_state_has_its_name(state, change, grader):
    rng = np.random.default_rng(0)
    states = [
        still.state for still in grader.grade_stills(change(sample.picture(k % 4, k, 256), rng) for k in range(8))
    ]
    assert states.count(state) >= 6, states


def test_photographs_that_it_never_saw_are_no_endoscope_pictures(grader):
    pictures = [face(), degrade.tone(face(), (1.1, 0.8, 0.7)), *load_sample_images().images]
    assert {still.state for still in grader.grade_stills(pictures)} == {"not_endoscope"}


def test_a_bundle_without_a_gate_keeps_faces_out_of_its_record(tmp_path):
    from export.targets import export_onnx
    from export.untrained import untrained_bundle

    export_onnx(bundle := untrained_bundle("test_resnet", tmp_path / "bundle", 64), None, ("fp32",))
    room = [cv2.resize(face()[k : k + 170, k : k + 170], (256, 256)) for k in range(0, 30, 2)]
    path = write_video(tmp_path / "video.mp4", [*room, *(sample.picture(1, k / 5, 256) for k in range(15))], 5)
    report = Grader(bundle.folder).analyse(path, tmp_path / "out")
    assert [row["state"] for row in rows_in(tmp_path / "out")] == ["not_endoscope"] * 15 + ["readable"] * 15
    assert Pictures(tmp_path / "out").times.min() == 3 and report.model["gate"] == Grader().model["id"]


def test_the_default_path_loads_neither_torch_nor_the_old_preparation(video):
    program = f"import sys, streamer; streamer.Grader().analyse({str(video)!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "streamer.pipeline" in modules and not {"torch", "streamer.model.overlays", "trainer"} & set(modules)
