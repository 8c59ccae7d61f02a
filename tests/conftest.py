"""Fixtures. Heavy imports stay inside them, so that the GPU tests run on a machine without PyAV."""

import os
import shutil
from pathlib import Path

import pytest


def pytest_runtest_setup(item):
    from streamer.machine import has_gpu

    present = {
        "gpu": has_gpu,
        "capture": lambda: "UC_GRADER_DEVICE" in os.environ,
        "program": shutil.which,
    }
    for kind, is_present in present.items():
        for mark in item.iter_markers(kind):
            if not is_present(*mark.args):
                required = kind in os.environ.get("UC_GRADER_REQUIRE", "").split(",")
                (pytest.fail if required else pytest.skip)(" ".join(["needs", kind, *mark.args]))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the real stills and clips (docs/development.md)."""
    if "UC_GRADER_DATA" not in os.environ:
        pytest.skip("set UC_GRADER_DATA to test on real stills")
    return Path(os.environ["UC_GRADER_DATA"])


@pytest.fixture(scope="session")
def grader():
    from streamer import Grader

    return Grader(backend="onnx")


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    import media

    return media.write_video(tmp_path_factory.mktemp("video") / "procedure.mp4", media.procedure())


@pytest.fixture(scope="session")
def reference(grader, video, tmp_path_factory):
    """The folder of a finished run on `video`. Copy it before changing it."""
    out = tmp_path_factory.mktemp("reference")
    grader.analyse(video, out)
    return out


@pytest.fixture
def run(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "run")


@pytest.fixture
def report_of(tmp_path):
    """The report on a log that `helpers.write_log` makes from a script."""
    from helpers import write_log

    from streamer.reports.run import StoredRun

    return lambda script, **options: StoredRun(write_log(tmp_path, script, **options)).report


@pytest.fixture(scope="session")
def stills(tmp_path_factory):
    """A folder per grade: eight patients, each with a drawing of every grade."""
    from PIL import Image

    from streamer import sample

    root = tmp_path_factory.mktemp("stills")
    for grade in range(4):
        (root / f"Mayo {grade}").mkdir()
        for patient in range(8):
            picture = sample.picture(grade, 2.3 * patient, 160)
            Image.fromarray(picture).save(root / f"Mayo {grade}" / f"UC_patient_{patient}_{grade}.bmp")
    return root
