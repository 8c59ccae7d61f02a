"""Disease that is seen often and briefly, among milder views."""

import re

import numpy as np
import pytest
from helpers import likely, write_log
from media import FPS, write_video

from streamer import GraderError, Rule, rescore, sample
from streamer.procedure.rule import Frames, judge
from streamer.record.review import Review, Span
from streamer.reports.page import page_context
from streamer.reports.publish import load_run
from streamer.sightings import most_sightings
from streamer.sources.stills import read_picture
from trainer.evaluation.simulate import ALIKE, CASES, PATCHY, alike, simulate


@pytest.mark.parametrize("fps", [1, 5, 30])
@pytest.mark.parametrize("minutes", [1, 10])
@pytest.mark.parametrize(("around", "worst"), [(0, 2), (1, 2), (0, 3), (1, 3), (2, 3)])
def test_disease_in_a_third_of_the_views_sets_the_grade_for_a_reader(report_of, around, worst, minutes, fps):
    report = report_of([(4, around), (2, worst)] * 10 * minutes + [(4, around)], fps=fps)
    assert (report.mes, report.needs_reader, report.remission["mes_0_or_1"]) == (worst, True, False)
    assert (report.evidence["start_s"], report.evidence["end_s"]) == pytest.approx((4, 60 * minutes), abs=0.01)
    assert f"MES {worst} rests on brief views among milder ones, from 0:04 to {minutes}:00" in " ".join(report.warnings)


def test_a_patchy_segment_is_found_and_placed(report_of):
    report = report_of([(500, 0), *[(2, 2), (3, 0)] * 20, (100, 0)])
    assert (report.mes, report.evidence["start_s"], report.evidence["end_s"]) == (2, 500, 597)


@pytest.mark.parametrize("every_s", [60, 30, 15, 10, 6, 4, 3])
def test_more_severe_views_never_hide_a_severe_patch(report_of, every_s):
    views = [(every_s - 2, 0), (2, 3)] * (240 // every_s)
    report = report_of([*views, (20, 0), (5, 3), (20, 0), *views], fps=2)
    assert 3 in (report.mes, (report.uncounted or {}).get("grade")) and report.needs_reader
    assert report.mes == 3 or every_s > 10


@pytest.mark.parametrize("minutes", [2, 10, 40])
@pytest.mark.parametrize(
    "views",
    [
        [(38, 0), (2, 3)],  # sure, and seldom
        [(8, 0), (2, (0.1, 0.3, 0.58, 0.02))],  # often, and unsure
        [(18, 1), (2, 2)],  # as often as the next grade is taken for it
    ],
)
def test_what_errors_explain_does_not_count_at_any_length(report_of, views, minutes):
    assert report_of(views * (minutes * 60 // (views[0][0] + 2)), fps=1).mes <= 1


def test_one_long_look_is_one_sighting():
    def verdict(*lengths_s):
        rows = np.repeat([likely(3 * (index % 2)) for index in range(len(lengths_s))], lengths_s, 0)
        return judge(Frames(np.arange(len(rows), dtype=float), np.ones(len(rows)), rows), Rule(growth=(99, 99, 99)))

    noise = (30, 1) * 3
    assert verdict(*noise, 30, 2, 3, 2, 3, 2, 3, 2, 3, 2, 3, 2, 30).scattered
    assert not verdict(*noise, 30, 12, 45).scattered


@pytest.mark.parametrize("fps", [5, 30])
def test_a_flicker_does_not_split_a_look(fps):
    def number(dip_s):
        grades = np.repeat([0, *[3, 0] * 6, 0], np.round(np.array([10, *[2, dip_s] * 6, 10]) * fps).astype(int))
        return most_sightings(np.full(len(grades), 1 / fps), np.eye(4)[grades], 3, 0.5, 3).number

    assert 0.8 < number(0.2) <= 1 and number(1.2) == pytest.approx(4, abs=0.2)


def test_half_of_the_sightings_ask_for_a_reader(report_of):
    report = report_of([(50, likely(0, 0.99)), *[(2, 3), (9, likely(0, 0.99))] * 3, (30, likely(0, 0.99))])
    assert (report.mes, report.needs_reader, report.uncounted["grade"], report.uncounted["start_s"]) == (0, True, 3, 50)
    assert report.confidence < 0.7


@pytest.mark.parametrize("rule", [Rule(sightings=0), Rule(sightings=9), Rule(sustain_s=10), Rule(levels=(0.95,) * 3)])
def test_a_stricter_rule_holds_for_sightings_too(tmp_path, rule):
    write_log(tmp_path, [(4, 0), (2, 3)] * 10)
    assert rescore(tmp_path).mes == 3 > rescore(tmp_path, rule).mes


@pytest.mark.parametrize("sightings", [-1, float("nan"), float("inf")])
def test_a_wrong_number_is_refused(sightings):
    with pytest.raises(GraderError, match="sightings must be"):
        Rule(sightings=sightings)


def test_a_run_stored_without_sightings_keeps_its_grade(tmp_path):
    write_log(tmp_path, [(4, 0), (2, 3)] * 10, rule={"sustain_s": 3.0, "linger_s": 20.0, "context_s": 60.0})
    assert (rescore(tmp_path).mes, rescore(tmp_path, Rule()).mes) == (0, 3)


def test_simulated_patchy_disease_has_its_share_of_views_and_is_found():
    grades = np.arange(4)
    procedures = simulate(np.array([likely(grade) for grade in grades]), grades, 3, (20,), cases=PATCHY)
    for procedure in procedures:
        disease, worst = PATCHY[procedure.case], procedure.frames.probabilities.argmax(1) == procedure.grade
        assert worst.mean() == pytest.approx(disease.extent * disease.density, rel=0.3)
        assert judge(procedure.frames, Rule()).mes == procedure.grade
    assert len(procedures) == 30


def test_a_procedure_with_recurring_errors_has_few_stills_under_one_shift():
    grades, shifts = np.arange(400) % 4, np.arange(9)
    views = np.random.default_rng(0).dirichlet(np.ones(4), (400, 9))
    views = np.dstack([views, np.broadcast_to(shifts, (400, 9))])
    procedures = list(alike(views, grades, 5, {"MES 0": CASES["MES 0"]}))
    seen = [np.unique(each.frames.probabilities, axis=0) for each in procedures]
    assert all(1 < len(rows) <= ALIKE and np.ptp(rows[:, 4]) == 0 for rows in seen)
    assert len(np.unique(np.vstack(seen), axis=0)) > 4 * ALIKE


def test_the_report_shows_the_scattered_views_and_a_reader_can_exclude_them(grader, tmp_path):
    video = write_video(tmp_path / "patchy.mp4", list(sample.frames(((3, 0), (2, 3)) * 6, FPS)))
    report = grader.analyse(video, out := tmp_path / "out")
    assert report.mes == 3 and re.search("rests on brief views", (out / "report.html").read_text())
    log, _ = load_run(out)
    shown = page_context(out, log, report, Review())["evidence"]
    assert shown and all(frame["time_s"] % 5 >= 3 for frame in shown)
    assert all(moment["grade"] == 3 for moment in report.worst_moments)
    review = Review(exclusions=[Span(start + 2.9, start + 5.1, "a biopsy") for start in range(0, 30, 5)])
    assert page_context(out, log, report, review)["verdict"].mes == 0


def test_real_severe_stills_among_healthy_ones_are_not_remission(grader, real_data, tmp_path):
    severe, healthy = (sorted(real_data.glob(f"hyperkvasir/*{name}/*.jpg"))[:40] for name in ("grade-3", "polyps"))
    paths = [path for index in range(20) for path in (*healthy[2 * index : 2 * index + 2], severe[index])]
    frames = [np.roll(read_picture(path, 256), 3 * step, 0) for path in paths for step in range(10)]
    report = grader.analyse(write_video(tmp_path / "scattered.mp4", frames, fps=5), tmp_path / "out")
    assert report.mes == 3 and rescore(tmp_path / "out", Rule(sightings=0)).mes < 3
