"""The store of reviews, the final grade, the worklist, and a procedure's downloads and recording."""

import json
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import pytest
from helpers import report_in, write_log
from media import procedure, write_video

from streamer import GraderError, Procedure, Review, Settings, Span, Worklist, rescore
from streamer.record.lock import holding
from streamer.record.review import latest_reviews

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1" / "run"


def graded(folder, script=((30, 1), (6, 3), (24, 1)), **facts):
    folder.parent.mkdir(parents=True, exist_ok=True)
    rescore(write_log(folder, script, **facts))
    return Procedure(folder)


def read(case, reader, mes, **more):
    return case.save_review(Review(reader=reader, mes=mes, not_evaluable=mes is None, note="why", **more))


def shown(folder):
    return json.loads((folder / "review.json").read_text())


def test_every_save_is_kept_and_a_readers_latest_counts(tmp_path):
    case = graded(tmp_path)
    report = (tmp_path / "report.json").read_bytes()
    read(case, "Reader A", 1)
    first = (tmp_path / "reviews" / "0001.json").read_bytes()
    read(case, "Reader B", 2)
    read(case, " reader  a", 2)
    assert [(each.reader, each.mes) for each in case.reviews] == [("Reader A", 1), ("Reader B", 2), ("reader a", 2)]
    assert [(each.reader, each.mes) for each in latest_reviews(tmp_path)] == [("reader a", 2), ("Reader B", 2)]
    assert (tmp_path / "reviews" / "0001.json").read_bytes() == first and all(each.saved for each in case.reviews)
    assert (tmp_path / "report.json").read_bytes() == report


def test_saves_at_once_while_a_room_holds_the_folder(tmp_path):
    graded(tmp_path)
    with holding(tmp_path, "watching"), ThreadPoolExecutor(6) as pool:
        assert not any(pool.map(lambda number: read(Procedure(tmp_path), f"Reader {number}", 3), range(6)))
    assert len(latest_reviews(tmp_path)) == len(Procedure(tmp_path).reviews) == 6


@pytest.mark.parametrize(
    ("grades", "status", "mes", "by"),
    [
        ([1], "read", 1, "A"),
        ([1, 1], "agreed", 1, "AB"),
        ([1, 2], "disputed", None, ""),
        ([1, None], "disputed", None, ""),
        ([1, 2, 0], "settled", 0, "C"),
        ([None], "not evaluable", None, "A"),
    ],
)
def test_the_final_grade_and_whose_it_is(grades, status, mes, by, tmp_path):
    case = graded(tmp_path)
    assert (case.final.status, case.final.mes, case.final.by) == ("unread", 3, [])
    for reader, grade in zip("ABC", grades, strict=False):
        read(case, reader, grade)
    assert (case.final.status, case.final.mes, "".join(each.reader for each in case.final.by)) == (status, mes, by)
    assert (shown(tmp_path)["result"]["status"], shown(tmp_path)["result"]["mes"]) == (status, mes)
    assert ("Remission as" in (tmp_path / "report.html").read_text()) == (mes is not None)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"reader": " ", "mes": 3}, "name"),
        ({}, "either a grade"),
        ({"mes": 3, "not_evaluable": True}, "either a grade"),
        ({"mes": 4}, "0, 1, 2 or 3"),
        ({"mes": 2}, "overrule"),
        ({"mes": 1, "note": "x", "segments": [Span(0, 9, "rectum", 2)]}, "can't be below"),
        ({"mes": 3, "extent_dm": 0, "segments": [Span(0, 9, "rectum")]}, "can't be 0"),
        ({"mes": 3, "extent_dm": float("nan")}, "from 0 to 20"),
        ({"mes": 3, "segments": [Span(0, 1, "ileum")]}, "not a segment"),
        ({"mes": 3, "segments": [Span(0, 5, "rectum"), Span(4, 9, "sigmoid")]}, "overlap"),
        ({"mes": 3, "exclusions": [Span(70, 80, "biopsy")]}, "after the recording's end"),
    ],
)
def test_a_refused_review_leaves_nothing(fields, message, tmp_path):
    case = graded(tmp_path)
    with pytest.raises(GraderError, match=message):
        case.save_review(Review(**{"reader": "Reader A"} | fields))
    assert not case.reviews


def test_a_report_that_cannot_be_renewed_loses_no_review(tmp_path):
    case = graded(tmp_path)
    (tmp_path / "report.html").unlink()
    (tmp_path / "report.html").mkdir()
    [trouble] = read(case, "Reader A", 3)
    assert "could not be renewed" in trouble and len(case.reviews) == 1


def test_a_review_of_format_1_opens_whole_and_is_never_replaced(tmp_path):
    case = Procedure(folder := shutil.copytree(FORMAT_1, tmp_path / "run"))
    assert case.final.result == shown(FORMAT_1)["result"] and case.final.mes == 2
    rescore(folder, out=tmp_path / "again")
    assert shown(tmp_path / "again") == shown(FORMAT_1)
    read(case, "Reader A", 2)
    read(case, "Reader A", 3)
    assert (folder / "reviews" / "0001.json").read_bytes() == (FORMAT_1 / "review.json").read_bytes()
    assert [(each.reader, each.mes) for each in case.reviews] == [("", 2), ("Reader A", 2), ("Reader A", 3)]
    assert report_in(folder) == report_in(FORMAT_1)


@pytest.mark.parametrize("mes", [None, 0])
def test_a_review_of_format_1_is_never_below_its_segments(mes, tmp_path):
    case = graded(tmp_path, [(60, 0)])
    segments = [{"start_s": 0, "end_s": 9, "label": "rectum", "mes": 2}]
    (tmp_path / "review.json").write_text(json.dumps(shown(FORMAT_1) | {"mes": mes, "segments": segments}))
    assert case.final.mes == 2 and case.final.by


def test_a_results_zip_of_format_1_keeps_its_report_and_review(tmp_path):
    case = Procedure.from_zip(Path(shutil.make_archive(tmp_path / "results", "zip", FORMAT_1)), tmp_path / "run")
    for path in FORMAT_1.iterdir():
        assert (case.folder / path.name).read_bytes() == path.read_bytes()


def test_a_results_zip_holds_every_save_and_no_path(run, video, tmp_path):
    read(case := Procedure(run), "Reader A", 1)
    read(case, "Reader B", 2)
    with zipfile.ZipFile(packed := case.download("results.zip", tmp_path)) as archive:
        assert not any(str(video.parent).encode() in archive.read(name) for name in archive.namelist())
    assert Procedure.from_zip(packed, tmp_path / "again").reviews == case.reviews


def test_a_results_zip_names_no_file_to_play_or_to_write(run, tmp_path):
    with zipfile.ZipFile(packed := tmp_path / "results.zip", "w") as archive:
        for name in ("frames.csv", "run.json"):
            archive.write(run / name, name)
        archive.writestr("../run.json", "{}")
    with pytest.raises(GraderError, match="no recording was kept"):
        Procedure.from_zip(packed, tmp_path / "again").playable(tmp_path / "copy.mp4")
    assert not (tmp_path / "run.json").exists()
    with pytest.raises(GraderError, match=r"not a results\.zip"):
        Procedure.from_zip(run / "frames.csv", tmp_path / "other")


def test_the_worklist_follows_the_disk_and_orders_by_need(tmp_path):
    cases = {name: graded(tmp_path / f"{name}.result", [(60, 3)]) for name in ("sure", "once", "differ", "agreed")}
    graded(tmp_path / "site" / "short.result", [(4, 3)])
    for name in ("sure.result.1", "sure.unfinished", "sure.result/replaced-1", ".uploads/a"):
        graded(tmp_path / name)
    graded(tmp_path / "waiting", [(9, "no_signal")], live=True)
    (graded(tmp_path / "damaged").folder / "report.json").write_text("{")
    worklist = Worklist(tmp_path)
    assert len(worklist.items()) == 6
    for name, grades in (("once", [3]), ("differ", [3, 2]), ("agreed", [3, 3])):
        for reader, grade in zip("AB", grades, strict=False):
            read(cases[name], reader, grade)

    def to_read(reader):
        items = sorted(worklist.items(), key=lambda each: each.rank(reader))
        return [each.name for each in items if each.needs(reader)]

    assert to_read("C") == ["differ", "site/short", "sure", "once"] and to_read("a") == ["site/short", "sure"]


def test_a_run_is_listed_once_its_writer_has_gone_and_an_id_never_leads_to_another(tmp_path):
    worklist = Worklist(tmp_path)
    with holding(write_log(tmp_path / "room", [(20, 2)], finished=False, source="one"), "watching"):
        assert worklist.items() == []
    [item] = worklist.items()
    assert worklist.find(item.id).report.status == "partial"
    graded(tmp_path / "room", source="another")
    assert worklist.find(item.id) is None


def test_a_recording_plays_as_it_is_or_as_a_copy_and_never_once_it_has_changed(grader, run, video, tmp_path):
    assert Procedure(run).playable(tmp_path / "copy.mp4") == video
    avi = write_video(tmp_path / "old.avi", procedure()[40:60], codec="mpeg4")
    grader.analyse(avi, tmp_path / "old", Settings(fps=1))
    with av.open(Procedure(tmp_path / "old").playable(tmp_path / "copy.mp4")) as copy:
        assert copy.streams.video[0].codec_context.name == "h264"
        assert [frame.time for frame in copy.decode()] == pytest.approx([index / 10 for index in range(20)])
    times = avi.stat().st_atime_ns, avi.stat().st_mtime_ns
    os.utime(write_video(avi, procedure()[10:30], codec="mpeg4"), ns=times)
    with pytest.raises(GraderError, match="has changed"):
        Procedure(tmp_path / "old").playable(tmp_path / "copy.mp4")
