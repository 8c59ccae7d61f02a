"""The procedure rule and the report, from frame logs alone."""

import numpy as np
import pytest
from helpers import likely, report_in, write_log

from streamer import GraderError, Rule, rescore
from streamer.model.bundle import Bundle


def noisy(grade, minutes, seed, wrong=0.08):
    """Views of 1 to 3 s, some confidently one grade too high."""
    rng = np.random.default_rng(seed)
    return [(rng.integers(1, 4), int(grade + (rng.random() < wrong))) for _ in range(minutes * 30)]


@pytest.mark.parametrize("grade", [0, 1, 2])
def test_wrong_views_do_not_make_the_grade_creep_up(report_of, grade):
    """In two minutes, a wrong view of 3 s can pass for disease. More time must not make that likelier."""
    short, medium, long = (
        [report_of(noisy(grade, minutes, seed), fps=1).mes for seed in range(20)].count(grade)
        for minutes in (2, 10, 40)
    )
    assert 14 <= short <= medium <= long and long >= 19


def lingering(minutes, seed, right, wrong, share):
    """One view in fifteen lasts over 5 s, and none over 12."""
    rng = np.random.default_rng(seed)
    lengths = (2 * rng.lognormal(0, 0.65, minutes * 24)).clip(1, 12).round()
    return [(seconds, wrong if rng.random() < share else right) for seconds in lengths]


@pytest.mark.parametrize(
    ("grade", "wrong", "share"), [(0, 1, 0.08), (1, 2, 0.08), (2, 3, 0.08), (0, (0.005, 0.025, 0.39, 0.58), 0.02)]
)
def test_wrong_views_that_linger_seldom_raise_a_long_procedures_grade(report_of, grade, wrong, share):
    reports = [report_of(lingering(40, seed, grade, wrong, share), fps=1) for seed in range(12)]
    assert sum(report.mes == grade for report in reports) >= 8
    assert sum(report.mes == grade or report.needs_reader for report in reports) >= 11


def test_a_run_stored_without_a_limit_for_lingering_keeps_its_grade(tmp_path):
    write_log(tmp_path, lingering(40, 0, 2, 3, 0.08), fps=1, rule={"sustain_s": 3.0})
    assert rescore(tmp_path).mes == 3
    assert rescore(tmp_path, Rule()).mes == 2


@pytest.mark.parametrize("seed", range(4))
def test_a_stretch_that_outlasts_any_view_is_not_taken_for_one(report_of, seed):
    noise = lingering(20, seed, 1, 2, 0.08)
    assert report_of([*noise, (20, 1), (36, (0.02, 0.3, 0.63, 0.05)), (20, 1), *noise], fps=1).mes == 2


@pytest.mark.parametrize("seed", range(4))
def test_disease_in_many_lingering_views_is_not_taken_for_noise(report_of, seed):
    assert report_of(lingering(10, seed, 1, 2, 0.4), fps=1).mes == 2
    noise = lingering(5, seed, 1, 2, 0.08)
    assert report_of([*noise, *[(40, 2), (60, 1)] * 3, *noise], fps=1).mes == 2


@pytest.mark.parametrize("minutes", [2, 40])
@pytest.mark.parametrize("grade", [0, 1])
def test_a_five_second_severe_patch_is_found(report_of, grade, minutes):
    before = noisy(grade, minutes // 2, 0)
    report = report_of([*before, (5, 3), *noisy(grade, minutes // 2, 1)], fps=2)
    start = sum(seconds for seconds, _ in before)
    assert (report.mes, report.evidence["start_s"], report.evidence["end_s"]) == (3, start, start + 5)


MODESTLY_SEVERE = (0.005, 0.025, 0.39, 0.58)


@pytest.mark.parametrize("fps", [1, 5, 30])
@pytest.mark.parametrize("grade", [0, 1])
def test_a_patch_that_is_surely_inflamed_and_probably_severe_is_found_for_a_reader(report_of, grade, fps):
    report = report_of([*noisy(grade, 2, 0, 0.03), (2, grade), (5, MODESTLY_SEVERE), (90, grade)], fps=fps)
    assert (report.mes, report.needs_reader) == (3, True)
    assert report.evidence["end_s"] - report.evidence["start_s"] == pytest.approx(5, abs=0.01)
    assert report.evidence["probability"] == pytest.approx(0.58)


@pytest.mark.parametrize(
    "patch",
    [
        [(4, MODESTLY_SEVERE)],  # too brief
        [(5, (0.005, 0.025, 0.52, 0.45))],  # likelier MES 2
        [(5, (0.3, 0.05, 0.07, 0.58))],  # perhaps healthy
        [(2.6, MODESTLY_SEVERE), (1, 0), (2.6, MODESTLY_SEVERE)],  # two views
    ],
)
def test_a_lesser_patch_is_not_severe(report_of, patch):
    assert report_of([(120, 0), *patch, (120, 0)]).mes < 3


def test_a_patch_that_wrong_views_could_make_is_shown_but_not_counted(report_of):
    wrong_views = [(15, 0), (3, MODESTLY_SEVERE)] * 40
    report = report_of([*wrong_views, (15, 0), (5, MODESTLY_SEVERE), (15, 0)])
    assert (report.mes, report.needs_reader) == (2, True)  # a sixth of the time is surely inflamed
    assert (report.uncounted["grade"], report.uncounted["start_s"], report.uncounted["end_s"]) == (3, 735, 740)


def test_a_patch_inside_wider_moderate_disease_is_shown_but_not_counted(report_of):
    moderate = (15, (0.05, 0.2, 0.7, 0.05))
    report = report_of([(120, 0), moderate, (5, MODESTLY_SEVERE), moderate, (120, 0)])
    assert (report.mes, report.uncounted["grade"], report.uncounted["start_s"]) == (2, 3, 135)


def test_a_moderate_patch_that_noise_outweighs_is_still_shown(report_of):
    wrong_views = [(10, 0), (3, (0.22, 0.02, 0.75, 0.01))] * 60
    report = report_of(
        [*wrong_views, (10, 0), (5, (0.01, 0.02, 0.6, 0.37)), (10, 0)], rule={"sightings": 0, "linger_s": 20}
    )
    assert (report.mes, report.uncounted["grade"], report.uncounted["start_s"]) == (0, 2, 790)


@pytest.mark.parametrize("rule", [Rule(sustain_s=5), Rule(levels=(0.5, 0.5, 0.7))])
def test_a_stricter_rule_holds_for_patches_too(tmp_path, rule):
    write_log(tmp_path, [(120, 0), (5, MODESTLY_SEVERE), (120, 0)])
    assert rescore(tmp_path).mes == 3 > rescore(tmp_path, rule).mes


def test_a_long_stretch_counts_if_it_is_likelier_than_not(report_of):
    assert report_of([(600, 0), (60, (0.05, 0.35, 0.58, 0.02))]).mes == 2
    doubtful = report_of([(600, 0), (60, (0.0, 0.0, 0.52, 0.48))])
    assert doubtful.mes == 2


def test_a_short_stretch_of_moderate_disease_counts_in_a_long_noisy_procedure(report_of):
    mild, overgraded, moderate = (0.1, 0.7, 0.18, 0.02), (0.03, 0.27, 0.67, 0.03), (0.02, 0.26, 0.66, 0.06)
    around = [(seconds, overgraded if grade else mild) for seconds, grade in noisy(0, 10, 0)]
    assert report_of([*around, (20, mild), *around], fps=2).mes == 1
    assert report_of([*around, (20, moderate), *around], fps=2).mes == 2


def test_a_bundles_higher_level_still_counts_a_long_modest_stretch(tmp_path):
    write_log(tmp_path, [(600, 0), (60, (0.05, 0.35, 0.58, 0.02))])
    assert rescore(tmp_path, Rule(levels=(0.5, 0.7, 0.5), growth=(2, 1.2, 1.1))).mes == 2


def test_the_packaged_model_has_the_default_rule():
    assert Bundle.load().rule == Rule()


def test_more_severe_patches_never_hide_each_other(report_of):
    assert report_of([(60, 1), (5, 3)] * 20).mes == 3


@pytest.mark.parametrize("fps", [2, 5, 60])
def test_a_brief_flash_does_not_count_at_any_rate(report_of, fps):
    assert report_of([(20, 0), (2, 3), (20, 0)], fps=fps).mes == 0
    assert report_of([(20, 0), (4, 3), (20, 0)], fps=fps).mes == 3


def test_a_stretch_bridges_a_moment_of_blur_but_not_a_minute(report_of):
    assert report_of([(20, 0), (2, 3), (1, "blur"), (2, 3), (20, 0)]).mes == 3
    assert report_of([(20, 0), (2, 3), (60, "blur"), (2, 3), (20, 0)]).mes == 0


def test_disease_seen_only_in_glimpses_is_not_called_healthy(report_of):
    assert report_of([(2, 2), (8, "blur")] * 10).mes == 2


@pytest.mark.parametrize("script", [[(30, "dark")], [(1, 0), (10, "blur")], [(3, 0), (600, "stool"), (3, 0)]])
def test_too_little_readable_video_is_ungradable(report_of, script):
    report = report_of(script)
    assert (report.status, report.mes, report.confidence) == ("ungradable", None, None)


@pytest.mark.parametrize(
    ("script", "facts", "warning"),
    [
        ([(60, (0.02, 0.5, 0.46, 0.02))], {}, "borderline"),
        ([(20, 1), (60, "blur")], {}, "Coverage is poor"),
        ([(60, 1)], {"unfamiliar": 200}, "unlike the model's training data"),
        ([(20, 2), (2, 3)] * 30 + [(20, 2), (4, 3), (20, 2)], {}, "may be MES 3"),
    ],
)
def test_a_doubtful_result_asks_for_a_reader(report_of, script, facts, warning):
    report = report_of(script, **facts)
    assert report.needs_reader and warning in " ".join(report.warnings)


@pytest.mark.parametrize("grade", [1, 2, 3])
@pytest.mark.parametrize(
    ("seconds", "around_s", "asks"), [(8, 300, True), (55, 300, True), (65, 300, False), (8, 5, False)]
)
def test_a_grade_that_one_lingering_view_could_make_asks_for_a_reader(report_of, grade, seconds, around_s, asks):
    around = (around_s, likely(grade - 1, 0.97))
    report = report_of([around, (seconds, likely(grade, 0.97)), around], fps=2)
    assert (report.mes, report.needs_reader) == (grade, asks)


def test_a_clear_result_with_its_remission_and_burden(report_of):
    report = report_of([(60, "no_signal"), (60, likely(0, 0.97)), (60, likely(1, 0.97))])
    assert (report.mes, report.needs_reader, report.remission) == (1, False, {"mes_0": False, "mes_0_or_1": True})
    assert report.confidence > 0.9 and report.seconds_per_grade == [60, 60, 0, 0]
    assert report.burden == {"mean_grade": 0.5, "share_mes_2_or_3": 0, "per_minute": [None, 0, 1]}


@pytest.mark.parametrize(("kind", "mes"), [("max", 3), ("mean", 0), ("share", 1), ("sustained", 2)])
def test_another_rule_keeps_the_log_and_the_earlier_report(tmp_path, kind, mes):
    log = (write_log(tmp_path, [(80, 0), (1, 3), (20, 0), (10, 1), (6, 2)]) / "frames.csv").read_bytes()
    rescore(tmp_path)
    earlier = (tmp_path / "report.json").read_bytes()
    assert rescore(tmp_path, Rule(kind=kind)).mes == mes == report_in(tmp_path)["mes"]
    assert (tmp_path / "report.1.json").read_bytes() == earlier and (tmp_path / "frames.csv").read_bytes() == log


def test_a_rescore_repeats_the_runs_own_report(run):
    before = report_in(run)
    rescore(run, Rule(**before["rule"]))
    assert report_in(run) == before


@pytest.mark.parametrize("tail", [b"8.000,reada", b"8.000,readable,0.1,0.2,0.3,0.4,", b"\0" * 4096])
def test_a_torn_log_gives_a_partial_report(run, tail):
    for name in ("frames.csv", "pictures.jsonl"):
        (run / name).write_bytes((run / name).read_bytes() + tail)
    report = rescore(run)
    assert (report.status, report.readable_s) == ("partial", 6)


def test_damage_inside_a_log_is_named(run):
    (run / "frames.csv").write_text((run / "frames.csv").read_text().replace("2.000,", "oops,"))
    with pytest.raises(GraderError, match="line 12"):
        rescore(run)
