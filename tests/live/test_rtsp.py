"""Against mediamtx, a real RTSP server, on loopback."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager

import av
import pytest
from helpers import command, free_port, report_in, rows_in, running, until
from publisher import publisher

pytestmark = pytest.mark.program("mediamtx")


@contextmanager
def server(folder, port):
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "nurse", "pass": "hunter2", "permissions": [{"action": "read"}]},
    ]
    others = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    config = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": users,
        "paths": {"room": {}},
        **others,
    }
    (folder / "mediamtx.yml").write_text(json.dumps(config))
    with subprocess.Popen(
        ["mediamtx", "mediamtx.yml"], cwd=folder, stdout=subprocess.DEVNULL, env=os.environ | {"MTX_MOQ": "no"}
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_feed_survives_a_killed_server_a_stall_and_a_new_resolution(tmp_path):
    port, out = free_port(), tmp_path / "out"
    url = f"rtsp://127.0.0.1:{port}/room"

    def next_rows(state, count):
        before = len(rows_in(out))
        until(lambda: [row["state"] for row in rows_in(out)[before:]].count(state) >= count)

    with running(
        "streamer", url.replace("//", "//nurse:hunter2@"), "--rooms", "a", "--timeout", 2, "--record", "--out", out
    ) as streamer:
        out /= "a"
        with publisher(url):
            with server(tmp_path, port):
                next_rows("readable", 8)
            next_rows("gap", 2)
        with server(tmp_path, port) as restarted, publisher(url, 720):
            next_rows("readable", 8)
            restarted.send_signal(signal.SIGSTOP)
            next_rows("gap", 1)
            restarted.send_signal(signal.SIGCONT)
            next_rows("readable", 8)
            streamer.terminate()
            printed = "".join(streamer.communicate())
    report = report_in(out)
    assert (streamer.returncode, report["status"], report["mes"]) == (0, "partial", 3)
    assert len(report["gaps"]) >= 2 and report["performance"]["reconnections"] >= 2
    assert report["readable_s"] + sum(report["unreadable_s"].values()) == pytest.approx(report["duration_s"], abs=0.01)
    times = [float(row["time_s"]) for row in rows_in(out)]
    assert times == sorted(set(times))
    assert {next(av.open(path).decode()).width for path in out.glob("feed-*.mkv")} == {480, 720}
    assert "hunter2" not in printed and not any(b"hunter2" in path.read_bytes() for path in out.iterdir())


def test_a_wrong_password_is_refused_without_trying_it_again_or_showing_it(tmp_path):
    port = free_port()
    with server(tmp_path, port):
        done = command("streamer", f"rtsp://nurse:letmein@127.0.0.1:{port}/room", "--out", tmp_path / "out")
    assert done.returncode == 2 and "401" in done.stderr and "letmein" not in done.stderr + done.stdout
    assert not re.search("401.*trying again", done.stderr)
