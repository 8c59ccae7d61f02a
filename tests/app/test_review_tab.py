"""Readers at work, in Chromium."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import rows_in, write_log
from playwright.sync_api import expect

from streamer import Procedure, rescore
from streamer.archive.index import Index
from streamer.archive.listing import Entry

pytestmark = pytest.mark.program("chromium")
NOTE = "<img src=x onerror='window.hit=1'> ${1+1} {{value}}"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign(page, name):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Your name").press("Enter")


def open_case(page, text):
    page.locator("#worklist .row", has_text=text).click()
    expect(page.locator("#case-title")).to_contain_text(text)
    expect(page.locator("#marked .plot")).to_be_visible()


def save(page, grade=None, button="#save"):
    if grade:
        page.locator("#reader-grade").get_by_label(grade).check()
    page.locator(button).click()
    return page.locator("#review-status")


def drag(page, start, end):
    box = page.locator("#marked").bounding_box()
    left, width = box["x"] + 20, box["width"] - 20  # beside the grades' labels
    page.mouse.move(left + start * width, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(left + end * width, box["y"] + 40)
    page.mouse.up()


def download(page, name):
    with page.expect_download() as started:
        page.locator("#review-files").get_by_role("link", name=name).click()
    return started.value.path()


def test_two_readers_in_mid_work_through_a_reload_a_cut_link_and_a_restart(launch, visit, tmp_path):
    (results := tmp_path / "results").mkdir()
    rescore(first := write_log(results / "first", [(30, 1), (6, 3), (24, 1)]))
    rescore(second := write_log(results / "second", [(60, 0)]))
    app = launch("--results", results)
    one, other = visit(app, "review"), visit(app, "review")

    open_case(one, "first")
    one.get_by_label("Note").fill("A slip.")
    one.once("dialog", lambda dialog: dialog.dismiss())
    press(one, "Discard")
    expect(one.get_by_label("Note")).to_have_value("A slip.")
    one.once("dialog", lambda dialog: dialog.accept())
    press(one, "Discard")
    expect(one.locator("#unsaved")).to_be_hidden()
    expect(save(one)).to_contain_text("Enter your name")
    drag(one, 0.45, 0.65)
    one.get_by_label("Reason to exclude").fill("biopsy")
    press(one, "Exclude")
    expect(one.locator("#marked .model-grade")).to_contain_text("MES 1 without the excluded")
    drag(one, 0.01, 0.4)
    one.get_by_label("The segment's grade").select_option("1")
    press(one, "Mark")
    one.get_by_label("Extent (dm)").fill("0")
    sign(one, "Reader A")
    expect(save(one)).to_contain_text("needs either a grade")
    expect(save(one, "MES 0")).to_contain_text("can't be below that of the rectum")
    expect(save(one, "MES 1")).to_contain_text("extent can't be 0")
    one.get_by_label("Extent (dm)").fill("4,5")

    open_case(one, "second")
    expect(one.locator("#marks li")).to_have_count(0)
    expect(one.locator("#worklist .row", has_text="first")).to_contain_text("Unsaved")
    open_case(one, "first")
    one.reload()
    expect(one.locator("#marks li")).to_have_count(2)
    expect(one.locator("#review-files")).to_be_hidden()

    sign(other, "Reader B")
    open_case(other, "first")
    other.get_by_label("Note").fill(NOTE)
    one.context.set_offline(True)
    expect(save(one)).to_contain_text("Your work is kept")
    one.context.set_offline(False)
    app.stop()
    app.start()
    expect(save(one, button="#save-next")).to_contain_text("Saved first as Reader A")  # no overruling, so no note
    expect(one.locator("#case-title")).to_have_text("second")
    expect(save(other, "MES 2")).to_contain_text("Saved first as Reader B")
    expect(other.locator("#case-result .grade")).to_contain_text("Readers differ")
    expect(other.locator("#case-result blockquote")).to_have_text(NOTE)
    assert other.evaluate("window.hit") is None and "Remission" not in other.locator(".headline").inner_text()
    saves = [(each.reader, each.mes, each.extent_dm, len(each.exclusions)) for each in Procedure(first).reviews]
    assert saves == [("Reader A", 1, 4.5, 1), ("Reader B", 2, None, 0)] and not Procedure(second).reviews

    sign(other, "Reader C")  # at the same screen
    expect(other.get_by_label("Note")).to_have_value("")
    expect(other.locator("#worklist .row").first).to_contain_text("Needs a third reader")
    expect(save(other, "MES 1")).to_contain_text("Add a note")
    other.get_by_label("Note").fill("Bleeding after a biopsy.")
    expect(save(other)).to_contain_text("Saved")
    expect(other.locator("#case-result .grade")).to_contain_text(re.compile(r"Read by Reader C\s*MES 1"))
    assert "MES 1, by Reader C" in download(other, "report.fhir.json").read_text()

    one.locator("#reopen input").set_input_files(shutil.copy(download(other, "results.zip"), tmp_path / "results.zip"))
    expect(one.locator("#case-title")).to_contain_text("results.zip")
    expect(one.locator("#case-result .reading")).to_have_count(3)


def test_the_recording_plays_views_are_graded_and_nothing_is_clipped(launch, visit, reference, tmp_path):
    shutil.copytree(reference, tmp_path / "results" / "new")
    shutil.copytree(Path(__file__).parents[1] / "formats" / "1" / "run", tmp_path / "results" / "earlier")
    page = visit(launch("--results", tmp_path / "results"), "review")
    sign(page, "Reader A")
    open_case(page, "earlier")
    expect(page.locator("#case-result .mmes")).to_have_text("4")
    expect(page.locator("#player-note")).to_contain_text("One picture a second")

    open_case(page, "new")
    expect(page.locator("#player")).to_be_visible()
    assert page.locator("#player").evaluate("video => [video.videoWidth, video.duration]") == [720, 8]
    drag(page, 0.76, 0.76)
    press(page, "Grade this view")
    press(page, "This view is MES 2")
    page.get_by_label("Note").fill("A note.")
    expect(save(page, "MES 3")).to_contain_text("Saved")
    zipfile.ZipFile(download(page, "training-data.zip")).extractall(tmp_path / "data")
    [label] = rows_in(tmp_path / "data", "labels.csv")
    assert label["grade"] == "2" and float(label["time_s"]) == pytest.approx(6, abs=0.5)

    for width, height in ((1280, 720), (1024, 768), (768, 1024)):
        page.set_viewport_size({"width": width, "height": height})
        for tab in ("Recording", "Live", "Still", "Review"):
            page.get_by_role("tab", name=tab).click()
            expect(page.locator(f"#tab-{tab.lower()}")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        for part in ("#viewer", "#marked .plot", "#save-next"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        page.locator("#case-result [data-time]").last.click()
        expect(page.locator("#viewer")).to_be_in_viewport(ratio=0.99)
        page.evaluate("scrollTo(0, 0)")


def test_a_blind_read_of_an_archive_with_a_third_reader(launch, visit, tmp_path):
    (study := tmp_path / "study").mkdir()
    rescore(write_log(study / "secret-week-2.mp4.result", [(60, 3)], source="secret-week-2.mp4"))
    shutil.copytree(study / "secret-week-2.mp4.result", study / "secret-week-2.mp4.result.1")
    Index([Entry("secret-week-2.mp4", [], "secret-week-2.mp4.result", status="graded")]).save(study)
    page = visit(app := launch("--results", study, "--blind"))
    expect(page.get_by_role("tab")).to_have_text(["Review"])
    steps = [
        ("Reader A", "Unread", 1, ("read", "1")),
        ("Reader B", "Needs a second reader", 2, ("disputed", "3")),
        ("Reader C", "Needs a third reader", 2, ("settled", "2")),
    ]
    for name, status, grade, summary in steps:
        sign(page, name)
        expect(row := page.locator("#worklist .row")).to_contain_text(status)
        open_case(page, "Case ")
        expect(page.locator("#case-result")).to_contain_text("This is a blind read")
        home, query = f"{app.address}api/procedures/{row.get_attribute('data-id')}", {"reader": name}
        draft = {"segments": [{"start_s": 0, "end_s": 60, "label": "rectum"}], "extent": "2"}
        answers = [
            page.request.get(f"{app.address}api/worklist", params=query),
            page.request.get(home, params=query),
            page.request.post(f"{home}/preview", params=query, data=draft, headers={"X-Requested-With": "page"}),
        ]
        for answer in answers:
            assert answer.ok and not re.search("secret|MES|Reader|chip|background", answer.text())
        assert "secret" not in page.content()
        assert page.request.get(f"{home}/files/frames.csv", params=query).status == 403
        searched = page.request.get(f"{app.address}api/worklist", params=query | {"search": "secret"})
        assert "data-id" not in searched.text()

        expect(save(page, f"MES {grade}")).to_contain_text("Saved")  # a note would give the model's grade away
        expect(page.locator("#case-title")).to_contain_text("secret-week-2.mp4")
        expect(page.locator("#case-result")).to_contain_text("The model gave MES 3")
        [listed] = rows_in(study, "summary.csv")
        assert (listed["review_status"], listed["final_mes"]) == summary
    assert json.loads((study / "secret-week-2.mp4.result" / "review.json").read_text())["blind"]
