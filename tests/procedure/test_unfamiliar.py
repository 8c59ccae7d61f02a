"""A grade that rests on pictures unlike the training data asks for a reader."""

import json

import numpy as np
import pytest
from helpers import likely, write_log

from streamer import Grader, Rule, rescore
from streamer.procedure.unfamiliar import UnfamiliarStretches, among
from streamer.reports.run import StoredRun

MILD, SEVERE = likely(1, 0.97), likely(3, 0.97)
RESTS = "MES 3 rests on frames that are unlike the model's training data."


@pytest.mark.parametrize("fps", [0.5, 2, 10, 60])
@pytest.mark.parametrize("seed", range(3))
def test_the_stretches_follow_the_views_to_within_a_second(fps, seed):
    rng, times = np.random.default_rng(seed), np.arange(0, 120, 1 / fps)
    odd, followed = (rng.random(20) < 0.4)[(times // 6).astype(int)], UnfamiliarStretches()
    scores = np.where(odd, 1.4, 0.7) + rng.uniform(-0.2, 0.2, len(times))
    said, settled = np.array(list(map(followed.add, times, scores))), times % 6 >= 1
    assert odd.any() and (said == odd)[settled].all() and (among(followed.found, times) == odd)[settled].all()


def test_a_stray_frame_makes_no_stretch_and_a_flicker_makes_one():
    times, stray, flicker = np.arange(600) / 10, UnfamiliarStretches(), UnfamiliarStretches()
    for index, time_s in enumerate(times):
        stray.add(time_s, 2 if index == 300 else 0.7)
        flicker.add(time_s, 1.1 if index % 4 < 2 else 0.9)
    assert not among(stray.found, times).any() and len(flicker.found) == 1


@pytest.mark.parametrize(
    ("script", "stretches", "asks"),
    [
        ([(80, SEVERE), (300, MILD)], [[0.5, 80.5]], True),
        ([(150, MILD), (80, SEVERE), (150, MILD), (80, SEVERE)], [[150, 230], [380, 459.8]], True),
        ([(80, SEVERE), (300, MILD)], [], False),
        ([(80, SEVERE), (300, MILD)], [[100, 200]], False),
        ([(80, SEVERE), (300, MILD)], [[5, 12], [30, 33]], False),  # the severest views often are
        ([(80, SEVERE), (150, MILD), (80, SEVERE)], [[0, 80]], False),
    ],
)
def test_a_reader_is_asked_only_where_the_other_frames_give_a_lower_grade(tmp_path, script, stretches, asks):
    report = StoredRun(write_log(tmp_path, script, unfamiliar_stretches=stretches)).report
    assert (report.mes, report.needs_reader) == (3, asks) and (RESTS in "".join(report.warnings)) == asks


def test_a_rescore_asks_under_its_own_rule(tmp_path):
    write_log(tmp_path, [(80, SEVERE), (300, MILD)], unfamiliar_stretches=[[0, 80]])
    assert "unfamiliar_evidence" not in rescore(tmp_path, Rule(kind="mean")).warning_codes
    assert RESTS in rescore(tmp_path, Rule(kind="sustained")).warnings[0]


def test_a_run_records_and_shows_what_is_unfamiliar(video, tmp_path, monkeypatch):
    monkeypatch.setattr("streamer.record.writer.UNFAMILIAR", 0.01)
    monkeypatch.setattr("streamer.procedure.unfamiliar.UNFAMILIAR", 0.01)
    readings = []
    report = Grader().analyse(video, tmp_path, on_frame=readings.append)
    stretches = json.loads((tmp_path / "run.json").read_text())["unfamiliar_stretches"]
    assert np.array(stretches) == pytest.approx(np.array([[1, 3], [4, 8]]), abs=0.25)
    assert all(reading.unfamiliar == (reading.grade is not None) for reading in readings)
    assert "unfamiliar" in report.warning_codes
