"""Live behaviour, on replayed files, pipes, FFmpeg's lavfi device and UDP."""

import os
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import av
import pytest
from helpers import free_port, report_in, rows_in, running, until
from media import procedure, write_video
from publisher import publisher

from streamer import Grader, GraderError, Settings, sample
from streamer.sources.devices import device_options
from streamer.sources.source import Source, redact

REPLAY = Settings(replay=True)


def decoded_frames(path):
    with av.open(path) as container:
        return sum(1 for _ in container.decode(video=0))


@pytest.mark.parametrize("name", ["piped.ts", "piped.h264", "raw.nut"])
def test_a_pipe_loses_nothing_and_is_recorded(name, reference, tmp_path):
    path = write_video(tmp_path / name, procedure(), codec="rawvideo" if name == "raw.nut" else "libx264")
    words = [sys.executable, "-m", "streamer", "-", "--record", "--fps", "all", "--out", tmp_path / "out"]
    subprocess.run(words, input=path.read_bytes(), check=True, capture_output=True, timeout=120)
    report = report_in(tmp_path / "out")
    assert (report["status"], report["mes"]) == ("complete", report_in(reference)["mes"])
    assert (
        report["frames"]["analysed"] + report["frames"]["dropped"]
        == 80
        == decoded_frames(tmp_path / "out" / "feed-001.mkv")
    )
    assert set(report["performance"]["latency_ms"]) == {"p50", "p95", "p99", "max"}


def test_the_device_path_and_a_recording_that_survives_a_kill(tmp_path):
    with running("streamer", "lavfi:smptebars=size=320x240:rate=25", "--record", "--out", tmp_path) as process:
        until(lambda: len(rows_in(tmp_path)) > 15)
        process.kill()
    assert {row["state"] for row in rows_in(tmp_path)} == {"no_signal"}
    assert decoded_frames(tmp_path / "feed-001.mkv") >= 50


@pytest.mark.parametrize(
    ("driver", "option"), [("v4l2", "input_format"), ("dshow", "pixel_format"), ("avfoundation", "pixel_format")]
)
def test_each_driver_gets_its_own_options(driver, option):
    settings = Settings(input_format="uyvy422", input_size="1920x1080", input_rate=59.94)
    source = Source.parse(f"{driver}:USB Capture", settings)
    assert source.address == ("video=USB Capture" if driver == "dshow" else "USB Capture") and source.reconnects
    assert device_options(source.device_format, settings) == {
        option: "uyvy422",
        "video_size": "1920x1080",
        "framerate": "59.94",
        "fflags": "+4",
    }


@pytest.mark.capture
def test_a_capture_card_gives_frames(grader, tmp_path):
    (report,) = grader.watch(os.environ["UC_GRADER_DEVICE"], tmp_path, Settings(duration_s=10)).values()
    assert report.frames["analysed"] >= 25 and not report.gaps


def test_time_outside_the_body_splits_procedures_and_a_restart_adds_to_them(grader, tmp_path):
    script = ((3, "black"), (3, 0), (3, "black"), (4, 3))
    path = write_video(tmp_path / "day.mp4", list(sample.frames(script, 10)))
    out, settings = tmp_path / "out", Settings(replay=True, split_s=2)
    reports = grader.watch(path, out, settings)
    assert list(reports) == [out, out / "procedure-002"]  # the wait before the first left none
    assert reports[out].mes < 2 and reports[out / "procedure-002"].mes == 3
    assert rows_in(out / "procedure-002")[0]["time_s"] == "0.000"
    assert list(grader.watch(path, out, Settings(replay=True, duration_s=1))) == [out / "procedure-003"]


def test_a_slow_model_drops_old_frames_and_counts_them(video, tmp_path, monkeypatch):
    grader = Grader(backend="onnx")
    backend = type(grader._model.backend)
    real = backend.__call__
    monkeypatch.setattr(backend, "__call__", lambda self, frames: time.sleep(0.5 * len(frames)) or real(self, frames))
    (report,) = grader.watch(video, tmp_path, Settings(replay=True, fps=None)).values()
    assert report.frames["dropped"] > 20 and report.frames["analysed"] + report.frames["dropped"] == 80
    assert float(rows_in(tmp_path)[-1]["time_s"]) == 7.9  # it is the oldest that go


def test_rooms_are_independent_of_a_dead_a_broken_and_a_flooding_feed(grader, video, tmp_path):
    port, stop, frames = free_port(), threading.Event(), procedure()

    def flood():
        while not stop.wait(0.001):
            yield frames[60]

    rooms = {
        "good": video,
        "dead": f"rtsp://user:hunter2@127.0.0.1:{free_port()}/a",
        "broken": tmp_path / "gone.mp4",
        "flood": flood(),
    }
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(
            grader.watch, rooms, tmp_path, Settings(replay=True, fps=None), stop=stop, metrics_port=port
        )
        try:
            until(lambda: (tmp_path / "good" / "report.json").exists())
            metrics = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        finally:
            stop.set()
    good, flooded = (watching.result()[tmp_path / room].frames for room in ("good", "flood"))
    assert good["analysed"] >= 72 and flooded["dropped"] > 0
    assert (
        'ucgrader_frames_decoded_total{room="good"} 80.0' in metrics
        and 'ucgrader_connected{room="dead"} 0.0' in metrics
    )
    assert 'ucgrader_latency_seconds_count{room="flood"}' in metrics and "hunter2" not in metrics


def grades_a_network_feed(url, udp_port, out):
    with running("streamer", url, "--out", out) as process, publisher(f"udp://127.0.0.1:{udp_port}?pkt_size=1316"):
        until(lambda: process.poll() or [row["grade"] for row in rows_in(out)].count("3") >= 15)
        process.terminate()
        assert "hunter2" not in "".join(process.communicate()) and process.returncode == 0
    return report_in(out)["mes"] == 3


def test_udp(tmp_path):
    assert grades_a_network_feed(f"udp://127.0.0.1:{(port := free_port())}", port, tmp_path)


@pytest.mark.program("srt-live-transmit")
def test_srt_with_a_passphrase(tmp_path):
    udp, url = free_port(), f"srt://127.0.0.1:{free_port()}?passphrase=hunter2hunter2"
    words = ["srt-live-transmit", "-quiet", f"udp://127.0.0.1:{udp}", f"{url}&mode=listener&adapter=127.0.0.1"]
    with subprocess.Popen(words) as sender:
        try:
            assert grades_a_network_feed(url, udp, tmp_path)
        finally:
            sender.kill()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://admin:hunter2@cam:554/live", "rtsp://cam:554/live"),
        ("rtsp://admin:hun@t/e?r2@cam/live", "rtsp://cam/live"),
        ("srt://cam:9000?passphrase=hunter2", "srt://cam:9000"),
        ("srt://cam:9000?passphrase=a@hunter2", "srt://(hidden)"),
        ("rtsp://cam/user=admin&password=hunter2", "rtsp://cam/user"),
    ],
)
def test_passwords_are_never_shown(url, shown):
    assert redact(url) == shown


def test_a_room_name_stays_inside_the_output(grader, video, tmp_path):
    with pytest.raises(GraderError, match="rooms need names"):
        grader.watch({"../up": video}, tmp_path, REPLAY)
