"""The default model on real pictures that it wasn't trained on. These skip without UC_GRADER_DATA."""

import numpy as np
import pytest

from benchmarks.accuracy import elsewhere
from streamer import Grader
from streamer.model.loaded import Model


def test_int8_grades_mild_colitis_no_lower_than_fp32(real_data):
    stills = sorted((real_data / "hyperkvasir" / "ulcerative-colitis-grade-1").iterdir())[:40]
    fp32, int8 = (
        np.mean([each.probabilities for each in Grader(backend=name).grade_stills(stills) if each.probabilities], 0)
        for name in ("onnx-fp32", "onnx-int8")
    )
    assert int8 @ range(4) > fp32 @ range(4) - 0.03


def test_other_hospitals(real_data):
    figures = {name: (value, count) for name, value, count in elsewhere(Model(), real_data)}
    counts = {name: round(value * count) for name, (value, count) in figures.items()}
    assert counts["LIMUC: readable"] >= 26 and counts["LIMUC: MES 2 and 3 graded 0 or 1"] <= 2
    assert counts["LIMUC: MES 1-3 graded 0"] <= 3
    assert figures["CP-CHILD-B: readable"][0] >= 0.9 and figures["CP-CHILD-B: MES 2 or 3, of the readable"][0] <= 0.1


@pytest.mark.parametrize(("name", "burnt_out"), [("polyp-2s.mp4", False), ("polyp-7s.mp4", True)])
def test_a_clip_without_colitis_is_mes_0(name, burnt_out, grader, real_data):
    report = grader.analyse(real_data / "clips" / name)
    assert (
        report.mes == 0
        and report.readable_s > 0.7 * report.duration_s
        and ("glare" in report.unreadable_s) == burnt_out
    )
