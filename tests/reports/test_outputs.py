"""The page, the review, FHIR and the annotated video."""

import json
import re
import shutil

import av
import numpy as np
import pytest
from fhir.resources.R4B.bundle import Bundle
from helpers import report_in, rows_in, write_log

from streamer import GraderError, Settings, rescore
from streamer._cli.main import main
from streamer.record.pictures import Pictures
from streamer.record.review import Review, Span
from streamer.reports.evidence import choose_evidence
from streamer.reports.fhir import write_fhir
from streamer.reports.publish import load_run
from streamer.reports.training_data import export_reviewed


def test_the_page_is_self_contained_and_names_stay_text(grader, video, tmp_path):
    grader.analyse(shutil.copy(video, tmp_path / '<img src=x onerror="a">.mp4'), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x" in page and "<script" not in page and "http:" not in page and "https:" not in page
    assert {source[:15] for source in re.findall(r'<img src="([^"]*)', page)} == {"data:image/jpeg"}
    assert all(
        text in page for text in ("MES 3", "research use", "Remission", "red-out", "sustained", grader.model["id"])
    )


def test_evidence_is_from_the_deciding_stretch_and_shows_no_panel(reference):
    log, report = load_run(reference)
    evidence = choose_evidence(log, Pictures(reference), Review().verdict(log, report))
    assert evidence and all(item.kept.time_s >= 4 and item.grade == 3 for item in evidence)
    assert {item.role for item in evidence} == {"decided"}
    height, width, _ = evidence[0].kept.picture().shape
    assert width == pytest.approx(height, abs=10)  # the drawn picture is square, its frame is not


def test_no_pictures_are_kept_on_request(grader, video, tmp_path):
    grader.analyse(video, tmp_path, Settings(pictures=False))
    assert not (tmp_path / "pictures.jsonl").exists() and "data:image" not in (tmp_path / "report.html").read_text()


def test_the_annotated_video_is_for_browsers_and_shows_the_grade(video, tmp_path):
    assert main([str(video), "--out", str(tmp_path), "--annotate", "--fhir"]) == 0
    with av.open(tmp_path / "annotated.mp4") as container:
        frames = list(container.decode())
        assert (container.streams.video[0].codec.name, frames[0].format.name) == ("h264", "yuv420p")
    assert frames[-1].time == pytest.approx(7.9) and (tmp_path / "report.fhir.json").exists()
    assert (
        np.abs(frames[70].to_ndarray(format="rgb24")[2, 2] - np.array([0x44, 0x01, 0x54])).max() < 12
    )  # MES 3's colour


@pytest.fixture
def reviewed(tmp_path):
    write_log(tmp_path, [(30, 0), (30, 1), (20, 2), (6, 3), (14, 2)])
    segments = [Span(0, 30, "descending"), Span(30, 60, "sigmoid", 2), Span(60, 100, "rectum")]
    review = Review(mes=2, note="<b>biopsy</b>", extent_dm=3, segments=segments, exclusions=[Span(79, 87, "biopsy")])
    review.save(tmp_path, *load_run(tmp_path))
    assert Review.load(tmp_path) == review
    return tmp_path


def test_a_review_lies_beside_the_models_result(reviewed):
    result = json.loads((reviewed / "review.json").read_text())["result"]
    assert (result["model_mes"], result["mes_after_exclusions"], result["mes"]) == (3, 2, 2)
    assert {name: (s["model_mes"], s["mes"]) for name, s in result["segments"].items()} == {
        "rectum": (2, 2),
        "sigmoid": (1, 2),
        "descending": (0, 0),
    }
    assert result["mmes"] == (2 + 2 + 0) * 3 / 2
    assert rescore(reviewed).mes == 3 == report_in(reviewed)["mes"]
    assert "&lt;b&gt;biopsy" in (page := (reviewed / "report.html").read_text()) and "overruled" in page


def test_an_unreadable_segment_gives_no_modified_score(tmp_path):
    log, report = load_run(write_log(tmp_path, [(30, 2), (30, "stool")]))
    result = Review(extent_dm=2, segments=[Span(0, 30, "rectum"), Span(30, 60, "sigmoid")]).result(log, report)
    assert result["segments"]["sigmoid"]["mes"] is None and result["mmes"] is None


@pytest.mark.parametrize(
    "fields",
    [
        {"mes": 4},
        {"extent_dm": 30},
        {"segments": [Span(0, 1, "ileum")]},
        {"segments": [Span(0, 5, "rectum"), Span(4, 9, "sigmoid")]},
    ],
)
def test_an_impossible_review_is_refused(fields):
    with pytest.raises(GraderError):
        Review(**fields)


def test_fhir_is_valid_and_holds_model_and_reader(reviewed):
    report, *observations = Bundle.model_validate_json(write_fhir(reviewed).read_text()).entry
    assert [reference.reference for reference in report.resource.result] == [entry.fullUrl for entry in observations]
    values = {entry.resource.code.coding[0].code: entry.resource for entry in observations}
    assert (
        values["mes-model"].valueInteger,
        values["mes-reviewed"].valueInteger,
        values["mmes"].valueQuantity.value,
    ) == (3, 2, 6)
    assert values["remission-mes-0-or-1"].valueBoolean is False and "research use" in report.resource.conclusion


def test_fhir_gives_an_ungradable_run_no_value(tmp_path):
    observation = (
        Bundle.model_validate_json(write_fhir(write_log(tmp_path, [(9, "dark")])).read_text()).entry[1].resource
    )
    assert observation.valueInteger is None and observation.dataAbsentReason


def test_only_what_a_reader_graded_becomes_training_data(run, tmp_path):
    from trainer.data.stills import check_readable
    from trainer.data.layouts import load_data

    with pytest.raises(GraderError, match="no frame has a reader's grade"):
        export_reviewed(run, tmp_path / "data")
    Review(segments=[Span(0, 3, "sigmoid"), Span(4, 8, "rectum", 2)], exclusions=[Span(7, 8, "")]).save(
        run, *load_run(run)
    )
    stills = load_data(export_reviewed(run, tmp_path / "data")).stills
    check_readable(stills)
    assert [(row["time_s"], row["grade"]) for row in rows_in(tmp_path / "data", "labels.csv")] == [
        (f"{s}.0", "2") for s in (4, 5, 6)
    ]
    assert len({still.patient for still in stills}) == 1
