"""A segment that blood, stool or blur mostly hides is never a sure remission."""

import numpy as np
import pytest
from helpers import likely, write_log
from media import FPS, write_video

from benchmarks import glimpses
from streamer import GraderError, Rule, rescore, sample
from streamer.procedure.rule import judge
from trainer.evaluation import simulate

GLIMPSED = [(120, 0), *[(2, 3), (6, "red_out")] * 6, (120, 0)]


def blind(report):
    return [warning for warning in report.warnings if "almost nothing is readable" in warning]


@pytest.mark.parametrize("fps", [1, 5, 30])
@pytest.mark.parametrize(("around", "worst", "hidden_by"), [(0, 3, "red_out"), (1, 3, "blur"), (0, 2, "stool")])
def test_disease_that_shows_only_in_glimpses_sets_the_grade(report_of, around, worst, hidden_by, fps):
    report = report_of([(120, around), *[(2, worst), (6, hidden_by)] * 8, (1200, around)], fps=fps)
    assert (report.mes, report.needs_reader) == (worst, True)
    assert (report.evidence["start_s"], report.evidence["end_s"]) == pytest.approx((120, 178), abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_ten_seconds_of_sure_severe_disease_count_however_they_are_broken_up(report_of, seed):
    rng = np.random.default_rng(seed)
    seen = np.diff([0, *np.sort(rng.choice(np.arange(1, 50), rng.integers(1, 12), replace=False)), 50]) / 5
    states = rng.choice(["blur", "red_out", "stool", "glare", "dark"], len(seen))
    hidden = [part for s, state in zip(seen, states, strict=True) for part in ((s, 3), (rng.integers(1, 12), state))]
    report = report_of([(150, 0), *hidden, (150, 0)])
    assert report.mes == 3


def test_two_glimpses_may_be_of_one_misleading_spot_and_only_ask_for_a_reader(report_of):
    report = report_of([(120, 0), *[(2, 3), (6, "blur")] * 2, (120, 0)])
    assert (report.mes, report.needs_reader) == (0, True)
    assert [report.uncounted[key] for key in ("grade", "start_s", "end_s")] == [3, 120, 130]


@pytest.mark.parametrize("fps", [5, 30])
@pytest.mark.parametrize("blink", [[(0.2, 3), (0.2, "blur")] * 12, [(0.6, 3), (0.8, "red_out")] * 4])
def test_a_severe_patch_that_is_half_blurred_is_shown_to_a_reader(report_of, blink, fps):
    report = report_of([(300, 0), *blink, (300, 0)], fps=fps)
    assert (report.needs_reader, report.uncounted["grade"], report.uncounted["start_s"]) == (True, 3, 300)


def test_a_flash_among_blinks_asks_for_none(report_of):
    blinking = [(0.6, 0), (0.4, "blur")] * 100
    assert not report_of([*blinking, (0.6, 3), (0.4, "blur"), (0.6, 3), *blinking]).needs_reader


def test_glimpses_over_a_minute_apart_are_not_joined(report_of):
    report = report_of([(300, 0), *[(2, 3), (61, "gap")] * 4, (300, 0)])
    assert (report.mes, report.uncounted) == (0, None)


def test_a_run_stored_without_bridge_s_keeps_its_grade(tmp_path):
    write_log(tmp_path, GLIMPSED, rule={"linger_s": 20.0, "sightings": 2.0, "context_s": 60.0})
    assert [rescore(tmp_path, rule).mes for rule in (None, Rule(), Rule(bridge_s=5.5))] == [0, 3, 0]
    with pytest.raises(GraderError, match="bridge_s must be"):
        Rule(bridge_s=-1)


@pytest.mark.parametrize("fps", [1, 5])
@pytest.mark.parametrize("hidden", [[(70, "red_out")], [(20, "blur"), (1, 0), (50, "red_out")]])
def test_a_minute_without_a_view_is_named_though_most_is_readable(report_of, hidden, fps):
    report = report_of([(300, 0), *hidden, (300, 0)], fps=fps)
    assert report.mes == 0 and report.needs_reader
    assert blind(report) == ["From 5:00, almost nothing is readable for 70 s (red-out). Disease there would be missed."]


@pytest.mark.parametrize(
    "script",
    [
        [(300, 0), (55, "stool"), (300, 0)],
        [(300, 0), (40, "stool"), (3, 0), (40, "stool"), (300, 0)],
        [(300, 0), (200, "gap"), (300, 0)],
        [(100, "no_signal"), (600, 0), (100, "blur")],
        [(50, "red_out"), (600, 0), (50, "stool")],
        [(300, 3), (70, "red_out"), (300, 3), (70, "red_out")],
    ],
)
def test_shorter_lapses_a_pause_the_ends_and_a_severe_grade_ask_for_none(report_of, script):
    assert not report_of(script).needs_reader


@pytest.mark.parametrize("fps", [1, 5])
@pytest.mark.parametrize("hidden", [[(70, "red_out")], [(30, "stool"), (1, 0), (9, "blur"), (40, "red_out")]])
def test_a_hidden_start_or_end_is_named(report_of, hidden, fps):
    for end, script in {"begins": [*hidden, (600, 0)], "ends": [(600, 0), *hidden, (20, "no_signal")]}.items():
        report = report_of(script, fps=fps)
        assert report.needs_reader and list(report.warnings) == [
            f"The examination {end} with 70 s of red-out or stool. Disease there would be missed."
        ]


@pytest.mark.parametrize("fps", [1, 5])
@pytest.mark.parametrize("between", [[(150, "no_signal")], [(80, "not_endoscope"), (4, 0), (9, "blur"), (70, "dark")]])
def test_two_procedures_in_one_recording_ask_for_a_reader_even_at_the_worst_grade(report_of, between, fps):
    report = report_of([(300, 0), *between, (300, 3)], fps=fps)
    assert report.mes == 3 and report.needs_reader
    assert report.warnings[0].startswith("From 5:00, 150 s show no scope in a body.")


@pytest.mark.parametrize(
    "script",
    [
        [(300, 3), (110, "no_signal"), (300, 3)],
        [(300, 3), (70, "dark"), (20, 3), (70, "dark"), (300, 3)],
        [(300, 3), (150, "frozen"), (300, 3)],
        [(3, 3), (150, "no_signal"), (600, 3), (150, "no_signal"), (3, 3)],
    ],
)
def test_a_shorter_stay_outside_a_freeze_and_the_ends_are_no_second_procedure(report_of, script):
    assert not report_of(script).needs_reader


def test_a_sure_model_finds_the_simulated_glimpses_only_by_joining_them():
    grades = np.arange(4)
    cases = {name: disease for name, disease in glimpses.GLIMPSED.items() if "patch" not in name}
    procedures = simulate.simulate(np.array([*map(likely, grades)]), grades, 3, (2,), cases=cases)
    for procedure in glimpses.obscured(procedures):
        assert judge(procedure.frames, Rule()).mes == procedure.grade
        assert (judge(procedure.frames, Rule(bridge_s=0)).mes == procedure.grade) == (procedure.worst_s is None)


def test_a_recording_of_a_bleeding_segment_is_severe(grader, tmp_path):
    script = ((10, 0), *((2, 3), (6, "red")) * 4, (10, 0))
    video = write_video(tmp_path / "bleeding.mp4", list(sample.frames(script, FPS // 2)), FPS // 2)
    assert grader.analyse(video, tmp_path).mes == 3 > rescore(tmp_path, Rule(bridge_s=0)).mes
