"""The Python API on pictures in memory, and the examples that the docs show."""

import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import rows_in
from media import FPS, procedure
from PIL import Image

from streamer import GraderError, Settings, sample

ROOT = Path(__file__).parents[1]
AT_RATE = Settings(input_rate=FPS)


def test_a_still_is_the_same_from_a_file_an_array_and_a_pil_image(grader, tmp_path):
    Image.fromarray(array := procedure()[60]).save(tmp_path / "a.png")
    forms = [tmp_path / "a.png", array, Image.fromarray(array).convert("RGBA")]
    stills = [*map(grader.grade_still, forms), *grader.grade_stills(forms * 3)]
    assert {still.grade for still in stills} == {3} and stills[1].heat_map.shape == stills[1].picture.shape
    assert (
        all(np.allclose(still.embedding, stills[0].embedding, atol=1e-4) for still in stills)
        and stills[0].embedding.ndim == 1
    )


@pytest.mark.parametrize(
    "wrong", [np.zeros((64, 64, 3)), np.zeros((3, 64, 64), np.uint8), np.zeros((64, 64), np.uint8), None]
)
def test_what_is_no_picture_is_refused(wrong, grader):
    with pytest.raises(GraderError, match="image must be a PIL image or an RGB array of uint8"):
        grader.grade_still(wrong)


def test_arrays_with_a_rate_are_a_recording_and_need_no_folder(grader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = grader.analyse(np.stack(procedure()), settings=AT_RATE)
    assert (result.status, result.mes, result.duration_s, result.frames["decoded"]) == ("complete", 3, 8, 80)
    table = pd.DataFrame(result.table)
    assert list(table) == ["time_s", "state", "p0", "p1", "p2", "p3", "grade"] and table.p3.count() == 30
    assert "MES 3" in result._repr_html_() and result.embedding.ndim == 1 and not list(tmp_path.iterdir())


def test_a_generator_may_reuse_its_array(grader):
    def frames(buffer):
        for frame in procedure():
            buffer[:] = frame
            yield buffer

    reused, whole = (grader.analyse(each, settings=AT_RATE) for each in (frames(procedure()[0].copy()), procedure()))
    assert reused.probabilities == whole.probabilities


def test_watching_arrays_with_a_rate_grades_them_all(grader, tmp_path):
    readings = []
    [report] = grader.watch(
        procedure(), tmp_path, Settings(input_rate=FPS, fps=None), on_frame=readings.append
    ).values()
    assert report.frames["analysed"] == len(rows_in(tmp_path)) == 80 and report.duration_s == 8
    assert [readings[k].procedure_grade for k in (0, 79)] == [None, 3]
    assert {reading.procedure_grade for reading in readings[:45]} == {None, 0}


def test_a_later_procedure_keeps_its_unreadable_start_and_a_freeze_splits_none(grader, tmp_path):
    black, healthy, red, severe = (procedure()[cut] for cut in (slice(10), slice(10, 30), slice(30, 40), slice(40, 80)))
    day = healthy + healthy[-1:] * 60 + healthy + black * 5 + red * 2 + severe
    first, second = grader.watch(day, tmp_path, Settings(input_rate=FPS, split_s=3)).values()
    assert (
        (first.mes, second.mes) == (0, 3)
        and first.unreadable_s["frozen"] >= 5
        and second.unreadable_s == {"red_out": 2}
    )
    assert [each["mes"] for each in grader.analyse(day, settings=Settings(input_rate=FPS, split_s=3)).examinations] == [
        0,
        3,
    ]


def test_holding_the_scope_still_changes_the_burden_but_not_the_severity(grader):
    views = [np.rot90(sample.picture(grade, 2.3 * k, 256), k) for k, grade in enumerate([0, 1, 0, 3, 0, 1, 2, 0])]

    def examined(hold_s):
        frames = []
        for k, view in enumerate(views):
            for step in range(5 * (hold_s if k == 3 else 2)):  # a hand is never quite still
                tremor = np.array([[1, 0, 3 * np.sin(step)], [0, 1, 3 * np.cos(1.7 * step)]])
                frames.append(cv2.warpAffine(view, tremor, (256, 256), borderMode=cv2.BORDER_REFLECT))
        return grader.analyse(frames, settings=Settings(input_rate=5))

    brief, held = examined(2), examined(20)
    assert held.burden["mean_grade"] > brief.burden["mean_grade"] + 0.8
    assert held.severity == pytest.approx(brief.severity, abs=0.03) and 0.6 < brief.severity < 1.3


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda grader, video, run: grader.analyse(video, run), r"Settings\(overwrite=True\)"),
        (lambda grader, video, run: grader.analyse(procedure()), r"Settings\(input_rate=25\)"),
        (lambda grader, video, run: grader.watch(procedure(), run), r"Settings\(input_rate=25\)"),
        (lambda grader, video, run: grader.watch(video, run), r"Settings\(replay=True\)"),
    ],
)
def test_messages_name_arguments_and_no_options(call, advice, grader, video, run):
    with pytest.raises(GraderError, match=advice) as raised:
        call(grader, video, run)
    assert " --" not in str(raised.value)


def test_the_docs_examples_run(video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(video, "video.mp4")
    Image.fromarray(procedure()[60]).save("still.png")
    pages = [
        re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    ]
    assert sum(map(len, pages)) >= 2 and (ROOT / "streamer" / "py.typed").exists()
    for examples in pages:
        exec("\n".join(examples), {})
