"""The app's main paths, in Chromium."""

import json
import shutil
import socket
import subprocess
import zipfile
from contextlib import contextmanager

import pytest
from helpers import free_port, running, until
from media import procedure, write_video
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from streamer.model.bundle import Bundle

pytestmark = pytest.mark.program("chromium")
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="module")
def address(folder):
    scant = Bundle.load().copy_to(folder / "scant")
    scant.name, scant.training["caution"] = "scant", "Too little <b>MES 3</b>."
    scant.save()
    port, feed = free_port(), write_video(folder / "feed.mp4", procedure()[40:] * 30)
    options = (
        "--port",
        port,
        "--source",
        f"Room 1={feed}",
        "--source",
        "rtsp://a:hunter2@127.0.0.1:1/b",
        "--max-upload-mb",
        30,
        *("--model", "default", "--model", scant.folder),
    )
    with running("demo", *options, stdout=subprocess.DEVNULL, stderr=None) as app:

        def answers():
            with socket.socket() as probe:
                return app.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0

        until(answers)
        yield f"http://127.0.0.1:{port}/"
        app.terminate()
        app.wait()


@pytest.fixture(scope="module")
def browser(folder):
    camera = write_video(folder / "camera.y4m", procedure()[40:], codec="wrapped_avframe")
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@contextmanager
def visitor(browser, address):
    """Also checks that the page gets nothing from another host."""
    with browser.new_context(viewport={"width": 1440, "height": 1000}) as context:
        page, answered = context.new_page(), []
        page.set_default_timeout(90_000)
        page.on("response", lambda response: answered.append(response.url))
        page.goto(address)
        yield page
        assert all(url.startswith((address, "data:", "blob:")) for url in answered)


@pytest.fixture
def page(browser, address):
    with visitor(browser, address) as page:
        yield page


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, selector, option):
    page.locator(f"{selector} input").click()
    page.get_by_role("option", name=option).click()


def upload(page, path):
    if (clear := page.locator("#upload").get_by_label("Clear")).count():
        clear.click()
    page.locator("#upload input[type=file]").set_input_files(path)


def drag(page, start, end):
    (plot := page.locator("#review .plot")).scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 30)
    page.mouse.up()
    until(lambda: abs(float(page.get_by_label("To (s)").input_value()) - 8 * end) < 0.15)


def download(page, name, to):
    with page.expect_download() as started:
        page.locator(f"#review-files a[download='{name}']").click()
    started.value.save_as(to / name)
    return to / name


def test_a_bad_upload_then_a_good_one_its_review_and_a_second_visitor(page, browser, address, video, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    upload(page, tmp_path / "notes.mp4")
    expect(page.locator("#status")).to_contain_text("notes.mp4: not a video")
    assert "uc-grader-" not in page.locator("#status").inner_text()

    upload(page, shutil.copy(video, tmp_path / "private visit.mp4"))
    expect(page.locator("#result .grade")).to_contain_text("MES 3")
    page.wait_for_function("document.querySelector('#player video')?.readyState >= 2")
    (figure := page.locator("#result figure").first).click()
    assert page.evaluate("document.querySelector('#player video').currentTime") == pytest.approx(
        float(figure.get_attribute("data-time")), abs=0.1
    )
    (plot := page.locator("#result .plot")).click(position={"x": plot.bounding_box()["width"] / 4, "y": 20})
    assert page.evaluate("document.querySelector('#player video').currentTime") == pytest.approx(2, abs=0.1)

    tab(page, "Review")
    expect(page.locator("#review .grade")).to_contain_text("MES 3")
    page.get_by_text("Segments and exclusions").click()
    drag(page, 0.5, 0.99)
    expect(page.locator("#viewer img")).to_be_visible()
    choose(page, "#segment-grade", "MES 2")
    press(page, "Mark the segment")
    expect(page.locator("#review .segments")).to_contain_text("rectum")
    drag(page, 0.125, 0.25)
    press(page, "Exclude the stretch")
    expect(page.locator("#review")).to_contain_text("Excluded 0:01 to 0:02")
    page.get_by_label("Extent (dm)").fill("1.5")
    page.locator("#reader-grade").get_by_label("MES 2").check()
    press(page, "Save the review")
    expect(page.locator("#review-status")).to_contain_text("add a note")
    note = "<img src=x onerror='window.hit=1'> ${1+1} {{value}}"
    page.get_by_label("Note").fill(note)
    press(page, "Save the review")
    expect(page.locator("#review blockquote")).to_have_text(note)
    expect(page.locator("#review .mmes")).to_have_text("3")
    assert page.evaluate("window.hit") is None
    results = download(page, "results.zip", tmp_path)
    with zipfile.ZipFile(results) as saved:
        assert [json.loads(saved.read(name))["mes"] for name in ("report.json", "review.json")] == [3, 2]
    press(page, "Export graded frames as training data")
    assert "labels.csv" in zipfile.ZipFile(download(page, "training-data.zip", tmp_path)).namelist()

    with visitor(browser, address) as other:
        tab(other, "Review")
        (procedures := other.locator("#run input")).fill("1. private visit.mp4")
        procedures.press("Enter")
        expect(other.locator("#review-status")).to_contain_text("choose one of the procedures on offer")
        with other.expect_file_chooser() as chooser:
            press(other, "Open a saved results.zip")
        chooser.value.set_files(results)
        expect(other.locator("#review blockquote")).to_have_text(note)
        expect(other.locator("#reader-grade").get_by_label("MES 2")).to_be_checked()


def test_cancelling_the_upload_limit_and_the_sample(page, address, folder, tmp_path):
    upload(page, folder / "feed.mp4")
    expect(page.locator("#status")).to_contain_text("Grading")
    press(page, "Cancel")
    expect(page.locator("#status")).to_contain_text("Cancelled")
    expect(page.locator("#result")).to_contain_text("Incomplete: interrupted")
    large = {"files": {"name": "large.mp4", "mimeType": "video/mp4", "buffer": bytes(31_000_000)}}
    assert page.request.post(f"{address}gradio_api/upload", multipart=large).status == 413
    press(page, "Try the synthetic sample")
    expect(page.locator("#result")).to_contain_text("a drawing, not a patient")


def test_a_still(page, tmp_path):
    Image.fromarray(procedure()[60]).save(tmp_path / "still.png")
    tab(page, "Still")
    page.locator("#still-upload input[type=file]").set_input_files(tmp_path / "still.png")
    expect(page.locator("#still .grade")).to_contain_text("MES 3")
    expect(page.locator("#still img")).to_have_count(2)


def test_the_chosen_models_caution_is_above_the_tabs(page):
    choose(page, "#model", "scant")
    expect(page.locator("#caution")).to_have_text("Too little <b>MES 3</b>.")
    choose(page, "#model", "default")
    expect(page.locator("#caution")).to_be_hidden()


@pytest.mark.parametrize("source", ["Room 1", "This browser's camera"])
def test_live(page, address, source):
    assert "hunter2" not in page.request.get(f"{address}config").text()
    tab(page, "Live")
    choose(page, "#source", source)
    if "camera" in source:
        page.locator("#camera").get_by_text("Click to Access Webcam").click()
        page.locator("#camera").get_by_text("Record", exact=True).click()
    press(page, "Start")
    expect(page.locator("#board .now")).to_contain_text("MES 3")
    expect(page.locator("#board .now")).to_contain_text("Unlike the training data")  # it is a drawing
    page.get_by_role("button", name="Stop", exact=True).first.click()
    expect(page.locator("#board")).to_contain_text("Stopped")
    tab(page, "Review")
    expect(page.locator("#review .plot")).to_be_visible()
