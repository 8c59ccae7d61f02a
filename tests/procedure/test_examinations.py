"""Where an examination ends, and why a report asks for a reader."""

import math

import pytest

from streamer.procedure.settling import settle
from streamer.reports.warnings import SENTENCES


def test_two_patients_in_one_file_get_a_grade_each(report_of):
    report = report_of([(5, "dark"), (4, "blur"), (20, 3), (90, "no_signal"), (6, "red_out"), (20, 1)])
    assert report.examinations == [{"start_s": 5, "end_s": 29, "mes": 3}, {"start_s": 119, "end_s": 145, "mes": 1}]
    assert report.mes == 3 and report.warning_codes == ["several_examinations"]


@pytest.mark.parametrize(
    ("between", "count"),
    [
        ([(50, "not_endoscope")], 1),
        ([(70, "frozen")], 1),
        ([(400, "frozen")], 2),  # a card that repeats its last frame
        ([(100, "dye")], 1),
        ([(14, "not_endoscope"), (0.4, "blur")] * 7, 2),  # stray frames of a room
        ([(40, "dark"), (20, 0), (40, "dark")], 1),
    ],
)
def test_only_time_outside_the_body_ends_one(between, count, report_of):
    assert len(report_of([(20, 1), *between, (20, 1)]).examinations) == count


@pytest.mark.parametrize(
    ("script", "metadata", "codes"),
    [
        ([(6, 0)], {}, ["short"]),
        ([(30, "no_signal")], {}, ["ungradable"]),
        ([(3, 0), (100, "blur")], {}, ["ungradable"]),
        ([(10, 0), (20, "blur")] * 3, {}, ["poor_coverage"]),
        ([(20, 0), (10, "stool")] * 3, {}, ["poor_preparation"]),
        ([(60, 0), (70, "red_out"), (60, 0)], {}, ["blind_stretch"]),
        ([(120, 0), (70, "dye")], {}, ["blind_stretch"]),
        ([(60, 3), (70, "red_out")], {}, []),
        ([(60, 3)], {"finished": False}, ["incomplete"]),
        ([(60, 3)], {"problems": ["the file is cut short at 60.0 s"]}, ["incomplete"]),
        ([(60, 0)], {"unfamiliar": 200}, ["unfamiliar"]),
        ([(60, 0)], {"model": {"caution": "Too little."}}, ["model_caution"]),
        ([(60, 0)], {"dual_view_frames": 100, "dual_view_crops": ["0,0,9,9", "9,0,9,9"]}, ["dual_view"]),
    ],
)
def test_each_warning_has_a_code_and_a_sentence(script, metadata, codes, report_of):
    report = report_of(script, **metadata)
    assert report.warning_codes == codes and report.needs_reader == bool(codes)
    assert all(
        sentence.startswith(SENTENCES[code].split("{")[0])
        for code, sentence in zip(codes, report.warnings, strict=True)
    )


def test_the_poorly_prepared_share_is_of_the_examination(report_of):
    assert report_of([(40, "dark"), (45, 0), (5, "stool"), (20, "frozen")]).poor_preparation_share == 0.1


@pytest.mark.parametrize(
    ("grades", "status", "mes"),
    [
        ([], "unread", None),
        ([2], "read", 2),
        ([2, 2, 0], "agreed", 2),
        ([1, 2], "disputed", None),
        ([1, 2, 3], "settled", 3),
        ([math.nan, 2], "disputed", None),
        ([math.nan, math.nan], "not evaluable", None),
        ([1.5], "disputed", None),
    ],
)
def test_a_third_reader_settles_what_two_differ_on(grades, status, mes):
    assert settle(grades)[:2] == (status, mes)
