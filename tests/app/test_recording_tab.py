"""Uploads and stills, in Chromium."""

import json
import shutil

import pytest
from helpers import until
from media import procedure, write_video
from PIL import Image
from playwright.sync_api import expect

from streamer.model.bundle import Bundle

pytestmark = pytest.mark.program("chromium")


def upload(page, path):
    page.locator("#upload input").set_input_files(path)
    return page.locator("#uploads .row", has_text=path.name).first


def test_uploads_are_a_browsers_own_through_a_reload_and_a_restart(launch, visit, video, tmp_path):
    app = launch("--max-upload-mb", 5)
    page, home = visit(app), tmp_path / "XDG_DATA_HOME" / "uc-grader" / "results"
    expect(page.locator("#where")).to_contain_text(str(home))
    (tmp_path / "notes.mp4").write_text("not a video")
    upload(page, tmp_path / "notes.mp4")
    expect(page.locator("#status")).to_contain_text("not a video")
    assert page.locator("#status").inner_text().startswith("notes.mp4: ")
    (tmp_path / "large.mp4").write_bytes(bytes(5_000_001))
    expect(upload(page, tmp_path / "large.mp4")).to_contain_text("larger than the limit of 5 MB")

    upload(page, shutil.copy(video, tmp_path / "O'Neil & co.mp4"))
    expect(page.locator("#result .grade")).to_be_visible()
    app.stop()  # perhaps while it makes the annotated video
    app.start()
    page.reload()
    expect(page.locator("#upload-name")).to_have_text("O'Neil & co.mp4")
    expect(page.locator("#annotated")).to_have_js_property("readyState", 4)
    (plot := page.locator("#result .plot")).click(position={"x": plot.bounding_box()["width"] / 4, "y": 20})
    assert page.locator("#annotated").evaluate("video => video.currentTime") == pytest.approx(2, abs=0.1)
    with page.expect_download() as started:
        page.locator("#result").get_by_role("link", name="report.json").click()
    expect(page.locator("#result .grade")).to_contain_text(f"MES {json.loads(started.value.path().read_text())['mes']}")

    other, (own, _) = visit(app, "review"), page.request.get(f"{app.address}api/uploads").json()
    expect(other.locator("#worklist")).to_contain_text("0 procedures")
    assert other.request.get(f"{app.address}api/uploads").json() == []
    for part in ("", "/video", "/files/annotated.mp4", "/picture?time_s=5"):
        assert other.request.get(f"{app.address}api/procedures/{own['procedure']}{part}").status == 404
    deleting = other.request.delete(f"{app.address}api/uploads/{own['id']}", headers={"X-Requested-With": "page"})
    assert deleting.status == 404

    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#uploads .row", has_text="O'Neil").get_by_role("button", name="Delete").click()
    expect(page.locator("#uploads .row")).to_have_count(1)
    expect(page.locator("#result")).to_be_empty()
    assert [path.name for path in home.rglob("*.mp4")] == ["notes.mp4"]


def test_the_queue_and_cancelling_in_every_stage(launch, visit, video, tmp_path):
    """A file of one small frame a second is long to grade and to annotate, and quick to make."""
    frames = [frame[::3, ::3] for frame in procedure()[40:]]
    short = write_video(tmp_path / "short.mp4", frames, fps=1)
    long = write_video(tmp_path / "long.mp4", frames * 250, fps=1, options={"preset": "ultrafast", "crf": "30"})
    page = visit(app := launch("--results", tmp_path / "results"))

    page.route("**/api/uploads?name=held*", lambda route: None)  # an upload that never ends
    (row := upload(page, shutil.copy(video, tmp_path / "held.mp4"))).get_by_role("button", name="Cancel").click()
    expect(row).to_contain_text("Cancelled during the upload")

    expect(running := upload(page, long)).to_contain_text("Grading: ")
    page.get_by_role("button", name="Try the synthetic sample").click()
    expect(sample := page.locator("#uploads .row", has_text="synthetic")).to_contain_text("Waiting for its turn")
    expect(waiting := upload(page, short)).to_contain_text("Waiting for its turn")
    sample.get_by_role("button", name="Cancel").click()
    expect(sample).to_contain_text("Cancelled before grading began")
    page.reload()
    running.get_by_role("button", name="Cancel").click()
    expect(running).to_contain_text("Cancelled. The result covers only what was read")
    expect(waiting).to_contain_text("Done")
    expect(page.locator("#upload-name")).to_have_text("short.mp4")
    expect(page.locator("#result dl")).to_contain_text("of 0:40")
    running.locator(".choose").click()
    expect(page.locator("#result")).to_contain_text("Incomplete: interrupted")

    # The app is stopped with a result that awaits its annotated video, and carries on from there.
    app.stop()
    [record] = [path for path in tmp_path.rglob("upload.json") if "long.mp4" in path.read_text()]
    record.write_text(json.dumps(json.loads(record.read_text()) | {"state": "annotating", "message": ""}))
    with (record.parent / "result" / "frames.csv").open("a") as log:
        log.write("9999.000,dark,,,,,\n")
    app.start()
    expect(running).to_contain_text("Making the annotated video")
    running.get_by_role("button", name="Cancel").click()
    expect(running).to_contain_text("Cancelled the annotated video")
    until(lambda: not list((record.parent / "result").glob("*annotated.mp4")))


def test_a_still_and_the_chosen_models_caution(launch, visit, tmp_path):
    scant = Bundle.load().copy_to(tmp_path / "scant")
    scant.name, scant.training["caution"] = "scant", "Too little <b>MES 3</b>."
    scant.save()
    page = visit(launch("--model", scant.folder), "still")
    expect(page.locator("#caution")).to_have_text("Too little <b>MES 3</b>.")
    page.locator("#model").select_option("default")
    expect(page.locator("#caution")).to_be_hidden()
    Image.fromarray(procedure()[60]).save(tmp_path / "still.png")
    page.locator("#still-upload input").set_input_files(tmp_path / "still.png")
    expect(page.locator("#still .grade")).to_contain_text("MES")
    expect(page.locator("#still img")).to_have_count(2)
    (tmp_path / "text.png").write_text("no picture")
    page.locator("#still-upload input").set_input_files(tmp_path / "text.png")
    expect(page.locator("#still-status.bad")).to_contain_text("text.png")
    assert str(tmp_path) not in page.locator("#still-status").inner_text()
    expect(page.locator("#still")).to_be_empty()
