"""The app as a process of its own, and browsers that visit it."""

import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest
from helpers import free_port, running, until
from media import procedure, write_video
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000  # only ends a test that is stuck
expect.set_options(timeout=PATIENCE_MS)


class Launched:
    def __init__(self, options, log):
        self._options, self.log, self._port = options, log, free_port()
        self.address = f"http://127.0.0.1:{self._port}/"
        self._stack = ExitStack()

    def start(self):
        output = self._stack.enter_context(self.log.open("a"))
        self._process = self._stack.enter_context(
            running("demo", "--port", self._port, *self._options, stdout=output, stderr=subprocess.STDOUT)
        )
        until(self._listens)
        return self

    def stop(self, kill=False):
        if not kill:
            self._process.terminate()
            assert self._process.wait(90) == 0
        self._stack.close()

    def _listens(self):
        assert self._process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


@pytest.fixture
def launch(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_DATA_HOME", "TMPDIR"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    launched = []

    def start(*options):
        launched.append(Launched(options, tmp_path / "app.log"))
        return launched[-1].start()

    yield start
    for app in launched:
        app.stop(kill=True)
        assert "Traceback" not in app.log.read_text(), app.log.read_text()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    camera = write_video(tmp_path_factory.mktemp("camera") / "camera.y4m", procedure()[40:], codec="wrapped_avframe")
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """Opens a tab of the app in a browser of its own. No page may raise an error or ask another host for anything."""
    contexts, faults = [], []

    def open_page(app, tab="", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 720}} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        own = (app.address, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(f"{app.address}#{tab}")
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
