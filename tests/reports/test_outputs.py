"""The page, FHIR, training data and the annotated video."""

import json
import re
import shutil

import av
import cv2
import numpy as np
import pytest
from fhir.resources.R4B.bundle import Bundle
from helpers import report_in, rows_in, write_log
from PIL import ImageColor

from streamer import GradedView, GraderError, Procedure, Review, Settings, Span, rescore
from streamer._cli.main import main
from streamer.grades import COLOURS
from streamer.pixels import WHOLE
from streamer.record.pictures import PICTURES, Pictures, format_picture
from streamer.reports.evidence import choose_evidence
from streamer.reports.fhir import fhir_bundle
from streamer.reports.training_data import export_reviewed


def observations_of(procedure):
    report, *entries = Bundle.model_validate(fhir_bundle(procedure)).entry
    assert [reference.reference for reference in report.resource.result] == [entry.fullUrl for entry in entries]
    return report.resource, {entry.resource.code.coding[0].code: entry.resource for entry in entries}


def with_pictures(folder, script):
    """A run with a picture at each whole second."""
    write_log(folder, script)
    picture, heat = np.full((64, 64, 3), 128, np.uint8), np.zeros((4, 1, 1))
    seconds = range(sum(seconds for seconds, _ in script))
    (folder / PICTURES).write_text("".join(format_picture(second, picture, heat, WHOLE) for second in seconds))
    rescore(folder)
    return Procedure(folder)


def test_the_page_is_self_contained_and_names_stay_text(grader, video, tmp_path):
    report = grader.analyse(shutil.copy(video, tmp_path / '<img src=x onerror="a">.mp4'), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x" in page and "<script" not in page and "http:" not in page and "https:" not in page
    assert {source[:15] for source in re.findall(r'<img src="([^"]*)', page)} == {"data:image/jpeg"}
    assert all(text in page for text in (f"<b>MES {report.mes}", "research use", "Remission", grader.model["id"]))


def test_the_page_gives_its_rule_in_two_sentences_and_times_with_their_zone(tmp_path):
    rescore(write_log(tmp_path, [(20, 1)], started="2026-03-04T09:30:00+05:30"))
    page = (tmp_path / "report.html").read_text()
    assert "2026-03-04 09:30 UTC+05:30" in page
    assert len(re.findall(r"\.\s", re.search(r"Rule\.</b>(.*?)</p>", page, re.S)[1])) == 2


def test_the_colours_darken_with_the_grade_for_every_kind_of_colour_vision():
    colours = np.array([[ImageColor.getrgb(colour) for colour in COLOURS]], np.float32) / 255
    assert (np.diff(cv2.cvtColor(colours, cv2.COLOR_RGB2Lab)[0, :, 0]) < -8).all()
    # Roughly the luminance that protanopes and deuteranopes see, from linear RGB.
    for weights in ((0.11, 0.80, 0.09), (0.28, 0.68, 0.04)):
        assert (np.diff(colours[0] ** 2.2 @ weights) < -0.08).all()
    (red, green, _), *_, (alarm, rest, _) = colours[0]
    assert green > red and alarm > 3 * rest


def test_evidence_is_from_the_deciding_stretch_and_shows_no_panel(reference):
    run = Procedure(reference)
    evidence, stretch = choose_evidence(run.timeline, Pictures(reference), run.verdict), run.verdict.stretch
    decided = [item for item in evidence if item.role == "decided"]
    assert decided and all(stretch.start_s <= item.kept.time_s < stretch.end_s for item in decided)
    height, width, _ = evidence[0].kept.picture().shape
    assert width == pytest.approx(height, abs=10)  # the drawn picture is square, its frame is not


def test_evidence_shows_a_worse_frame_once_and_with_its_own_grade(tmp_path):
    frames = with_pictures(tmp_path, [(30, 0), (2, 1), (2, 3), (30, 0)]).page_context()["evidence"]
    assert len({frame["time_s"] for frame in frames}) == len(frames) > 0
    assert all(frame["probability"] == pytest.approx(0.9) for frame in frames)


def test_every_peak_has_a_picture_until_a_reader_excludes_it(tmp_path):
    peaks = [1, 3, 2, 1, 2, 3, 1, 2, 3]
    case = with_pictures(tmp_path, [part for grade in peaks for part in ((8, 0), (1, grade), (1, "blur"))])
    assert [(grade, time_s) for grade, time_s, _ in case.page_context()["peaks"]] == [
        (grade, 10 * place + 8) for place, grade in enumerate(peaks)
    ]
    case.save_review(Review(reader="Reader A", mes=1, note="why", exclusions=[Span(0, 20, "biopsy")]))
    assert (tmp_path / "report.html").read_text().count("The peak at") == len(peaks) - 2


def test_no_pictures_are_kept_on_request(grader, video, tmp_path):
    grader.analyse(video, tmp_path, Settings(pictures=False))
    assert not (tmp_path / "pictures.jsonl").exists() and "data:image" not in (tmp_path / "report.html").read_text()


def test_the_annotated_video_is_for_browsers_and_shows_the_grade(video, tmp_path):
    assert main([str(video), "--out", str(tmp_path), "--annotate", "--fhir"]) == 0
    with av.open(tmp_path / "annotated.mp4") as container:
        frames = list(container.decode())
        assert (container.streams.video[0].codec_context.name, frames[0].format.name) == ("h264", "yuv420p")
    assert frames[-1].time == pytest.approx(7.9) and (tmp_path / "report.fhir.json").exists()
    [grade] = [int(row["grade"]) for row in rows_in(tmp_path) if row["time_s"] == "7.000"]
    assert np.abs(frames[70].to_ndarray(format="rgb24")[2, 2] - np.array(ImageColor.getrgb(COLOURS[grade]))).max() < 12


@pytest.fixture
def reviewed(tmp_path):
    rescore(write_log(tmp_path, [(30, 0), (30, 1), (20, 2), (6, 3), (14, 2)]))
    segments = [Span(0, 30, "descending"), Span(30, 60, "sigmoid", 2), Span(60, 100, "rectum")]
    marks = {"extent_dm": 3, "segments": segments, "exclusions": [Span(79, 87, "biopsy")]}
    Procedure(tmp_path).save_review(Review(reader="<i>Reader A", mes=2, note="<b>biopsy</b>", **marks))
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
    page = (reviewed / "report.html").read_text()
    assert "&lt;b&gt;biopsy" in page and "Read by &lt;i&gt;Reader A" in page
    assert "confirms" in page and "overrules" not in page


def test_remission_stands_beside_no_worse_grade(tmp_path):
    case = with_pictures(tmp_path, [(30, 3)])
    case.save_review(Review(reader="Reader A", mes=0, note="A polyp.", segments=[Span(0, 30, "rectum")]))
    headline = re.search(r'<section class="headline">.*?</section>', (tmp_path / "report.html").read_text(), re.S)[0]
    assert re.findall(r"<b>(MES \d)|<dd>(Yes|No)", headline) == [("MES 0", ""), ("", "Yes"), ("", "Yes")]
    _, values = observations_of(case)
    assert values["remission-mes-0"].valueBoolean and values["mes-segment"].valueInteger == 0


def test_an_unreadable_segment_gives_no_modified_score(tmp_path):
    case = Procedure(write_log(tmp_path, [(30, 2), (30, "stool")]))
    result = case.result_of(Review(mes=2, extent_dm=2, segments=[Span(0, 30, "rectum"), Span(30, 60, "sigmoid")]))
    assert result["segments"]["sigmoid"]["mes"] is None and result["mmes"] is None


def test_fhir_holds_the_model_the_reader_the_time_and_the_exclusions(reviewed):
    report, values = observations_of(case := Procedure(reviewed))
    final = values["mes-reviewed"]
    assert (values["mes-model"].valueInteger, final.valueInteger, values["mmes"].valueQuantity.value) == (3, 2, 6)
    assert (final.performer[0].display, final.issued.isoformat()) == ("<i>Reader A", case.reviews[0].saved)
    assert values["excluded-stretch"].valueString == "1:19 to 1:27: biopsy"
    assert values["remission-mes-0-or-1"].valueBoolean is False and "research use" in report.conclusion


def test_fhir_gives_no_grade_and_no_remission_while_readers_differ(reviewed):
    (case := Procedure(reviewed)).save_review(Review(reader="Reader B", mes=3))
    report, values = observations_of(case)
    assert values["mes-reviewed"].dataAbsentReason and "remission-mes-0" not in values
    assert "readers differ" in report.conclusion


def test_fhir_gives_an_ungradable_run_no_value(tmp_path):
    _, values = observations_of(Procedure(write_log(tmp_path, [(9, "dark")])))
    assert values["mes-model"].valueInteger is None and values["mes-model"].dataAbsentReason


def test_only_views_that_readers_graded_become_training_data(tmp_path):
    from trainer.data.layouts import load_data

    case = with_pictures(tmp_path / "run", [(20, 3)])
    case.save_review(Review(reader="Reader A", mes=3, segments=[Span(0, 20, "rectum", 3)]))
    with pytest.raises(GraderError, match="no frame has a reader's grade"):
        export_reviewed(case.folder, tmp_path / "data")
    views = [GradedView(2, 1), GradedView(5, 2), GradedView(9, 3), GradedView(12, 0)]
    case.save_review(Review(reader="Reader A", mes=3, views=views, exclusions=[Span(11, 13, "biopsy")]))
    case.save_review(Review(reader="Reader B", mes=3, views=[GradedView(5, 3), GradedView(9, 3)]))
    stills = load_data(export_reviewed(case.folder, tmp_path / "data")).stills
    labels = [(float(row["time_s"]), row["grade"]) for row in rows_in(tmp_path / "data", "labels.csv")]
    assert labels == [(2, "1"), (9, "3")] and len(stills) == 2 and len({still.patient for still in stills}) == 1
