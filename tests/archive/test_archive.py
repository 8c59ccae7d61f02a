"""Archives, on local workers and on a local Ray cluster."""

import os
import shutil
import signal
from contextlib import suppress

import psutil
import pytest
from helpers import command, rows_in, running, until
from media import procedure, write_video

from streamer._cli.main import main
from streamer.model.bundle import Bundle

EXPECTED = {
    "'=sum.mp4": ("complete", "3"),
    "black.mkv": ("ungradable", ""),
    "site 1/visit.mp4": ("complete", "3"),
    "site 2/text.avi": ("error", ""),
    "site 2/visit.MP4": ("complete", "0"),
}


@pytest.fixture(scope="module")
def archive(video, tmp_path_factory):
    root = tmp_path_factory.mktemp("archive")
    for site in ("site 1", "site 2"):
        (root / site).mkdir()
    for name in ("=sum.mp4", "site 1/visit.mp4"):
        shutil.copy(video, root / name)
    write_video(root / "site 2/visit.MP4", procedure()[10:30] * 2)
    write_video(root / "black.mkv", procedure()[:10])
    (root / "site 2/text.avi").write_text("no video")
    (root / "notes.docx").write_text("not a recording")
    return root


@pytest.fixture(scope="module")
def local(archive, tmp_path_factory):
    out = tmp_path_factory.mktemp("local")
    assert main([str(archive), "--out", str(out), "--fps", "all"]) == 0
    return out


def outcomes(out):
    return {row["file"]: (row["status"], row["mes"]) for row in rows_in(out, "summary.csv")}


def signal_worker_of(out, index, number, spared=()):
    """A running job's heartbeat starts with its worker's process id."""
    for path in out.glob(f".running-*/{index}"):
        with suppress(OSError, IndexError):
            if (pid := int(path.read_text().split()[0])) not in spared:
                os.kill(pid, number)
                return pid
    return None


def test_each_recording_gets_a_row_and_a_folder(local):
    assert outcomes(local) == EXPECTED
    rows = rows_in(local, "summary.csv")
    assert list(rows[0])[:3] == ["file", "status", "mes"] and "not a video" in rows[3]["cause"]
    assert len(list(local.rglob("report.json"))) == 4


def test_a_rerun_does_only_what_changed_and_keeps_what_it_replaces(archive, local, tmp_path, capsys):
    source, out = shutil.copytree(archive, tmp_path / "in"), shutil.copytree(local, tmp_path / "in" / "out")
    shutil.copy(source / "site 2/visit.MP4", source / "site 1/visit.mp4")
    assert main([str(source), "--out", str(out), "--fps", "all"]) == 0
    assert "5 recordings, 3 of them finished before" in capsys.readouterr().out
    assert (
        outcomes(out)["site 1/visit.mp4"] == ("complete", "0")
        and (out / "site 1/visit.mp4.result.1/report.json").exists()
    )
    (source / "list.csv").write_text("Week 8\n\nVideo;Site\nsite 2\\visit.MP4;2\ngone.mp4;2\n")
    (source / "readers.csv").write_text("file,mes\nvisit,1\n")
    assert (
        main([str(source / "list.csv"), "--out", str(out), "--fps", "2", "--readers", str(source / "readers.csv")]) == 0
    )
    assert "2 recordings, 0 of them finished before" in (printed := capsys.readouterr().out) and "QWK" in printed
    assert outcomes(out) == {"site 2/visit.MP4": ("complete", "0"), "gone.mp4": ("error", "")}


@pytest.mark.parametrize(("number", "times", "cause"), [(signal.SIGSEGV, 3, "crashed"), (signal.SIGSTOP, 1, "hung")])
def test_a_file_that_crashes_or_hangs_its_worker_gets_a_row(archive, tmp_path, number, times, cause):
    with running(
        "streamer", archive, "--out", tmp_path, "--fps", "all", "--stall", 6, "--workers", 1, cwd=tmp_path
    ) as process:
        hit = []
        for _ in range(times):
            hit.append(until(lambda: signal_worker_of(tmp_path, 0, number, hit)))
        assert process.wait() == 0
    assert outcomes(tmp_path) == EXPECTED | {"'=sum.mp4": ("error", "")}
    assert cause in rows_in(tmp_path, "summary.csv")[0]["cause"]


def test_ray_gives_the_local_results_though_a_worker_is_killed(archive, local, tmp_path):
    with running("streamer", archive, "--out", tmp_path, "--fps", "all", "--ray", "local") as process:
        until(lambda: signal_worker_of(tmp_path, 0, signal.SIGKILL), 180)
        listening = set()
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                listening |= {socket.laddr.ip for socket in child.net_connections() if socket.status == "LISTEN"}
        assert process.wait() == 0, process.stderr.read()
    assert listening and listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert rows_in(tmp_path, "summary.csv") == rows_in(local, "summary.csv")
    logs = [{log.relative_to(out): log.read_bytes() for log in out.rglob("frames.csv")} for out in (local, tmp_path)]
    assert logs[0] == logs[1]


def test_a_fault_of_the_setup_stops_the_job_at_once(archive, tmp_path, tmp_path_factory):
    bundle = Bundle.load().copy_to(tmp_path_factory.mktemp("bundle"))
    del bundle.files["model.fp32.onnx"]
    bundle.save()
    done = command("streamer", archive, "--out", tmp_path, "--model", bundle.folder, "--backend", "onnx-fp32")
    assert done.returncode == 2 and "has no model.fp32.onnx" in done.stderr and "Traceback" not in done.stderr
