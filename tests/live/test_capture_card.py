"""FFmpeg's own V4L2 code, against a mock card that is unplugged or falls silent."""

import os
import subprocess
from pathlib import Path

import av
import pytest
from helpers import command, report_in, rows_in, running, until

from streamer import Settings, sample
from streamer.sources import devices
from streamer.sources.source import Source


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """The source's name, and the environment in which it is a card."""
    folder = tmp_path_factory.mktemp("card")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", folder / "mock.so", Path(__file__).with_name("mock_card.c")], check=True
    )
    frames = (av.VideoFrame.from_ndarray(sample.picture(3, k / 10, 240), format="rgb24") for k in range(60))
    (folder / "frames").write_bytes(
        b"".join(frame.reformat(320, 240, "yuyv422").to_ndarray().tobytes() for frame in frames)
    )
    (folder / "mock-card").touch()
    return f"v4l2:{folder}/mock-card", os.environ | {
        "LD_PRELOAD": f"{folder}/mock.so",
        "MOCK_FRAMES": f"{folder}/frames",
    }


@pytest.mark.program("cc")
@pytest.mark.parametrize("end", ["unplugged", "silent"])
def test_a_lost_card_is_a_gap_and_is_opened_again(end, card, tmp_path):
    source, environment = card
    with running(
        "streamer", source, "--fps", "all", "--timeout", 1, "--out", tmp_path, env=environment | {"MOCK_END": end}
    ) as process:
        until(
            lambda: process.poll() is not None or "gap readable" in " ".join(row["state"] for row in rows_in(tmp_path))
        )
        process.terminate()
        assert process.wait() == 0, process.stderr.read()
    report = report_in(tmp_path)
    assert report["status"] == "partial" and "the feed was lost during the procedure" in report["problems"]
    assert report["performance"]["reconnections"] >= 1


def test_a_feed_that_is_lost_in_the_body_and_never_returns_is_not_complete(report_of):
    assert report_of([(30, 1), (10, "gap")], live=True).status == "partial"
    assert report_of([(30, 1), (5, "not_endoscope"), (10, "gap")], live=True).status == "complete"


@pytest.mark.program("cc")
def test_an_unsupported_mode_names_the_supported_ones(card, tmp_path):
    done = command(
        "streamer", card[0], "--input-format", "mjpeg", "--out", tmp_path, env=card[1] | {"MOCK_END": "silent"}
    )
    assert done.returncode == 2 and "it offers" in done.stderr and "yuyv422" in done.stderr and "320x240" in done.stderr


@pytest.mark.parametrize(("size", "rate"), [(None, "30.000030"), ("1920x1080", "50.000000")])
def test_on_macos_a_rate_that_the_device_offers_is_asked_for(size, rate, monkeypatch):
    offered = [
        "1280x720@[1.000000 30.000030]fps",
        "1920x1080@[50.000000 50.000000]fps",
        "1920x1080@[60.000000 60.000000]fps",
    ]
    asked = {}
    monkeypatch.setattr(devices, "modes_of", lambda source: offered)
    monkeypatch.setattr(
        devices, "_open", lambda source, options, timeout_s: asked.update(options) or av.open("testsrc", format="lavfi")
    )
    settings = Settings(input_size=size)
    devices.open_device(Source.parse("avfoundation:0", settings), settings).close()
    assert asked["framerate"] == rate
