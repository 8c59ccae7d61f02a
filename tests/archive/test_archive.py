"""Archives, on local workers and on a local Ray cluster."""

import json
import os
import shutil
import signal
from contextlib import suppress

import numpy as np
import psutil
import pytest
from helpers import command, rows_in, running, until
from media import procedure, write_dicom, write_video
from sklearn.metrics import cohen_kappa_score

from streamer import GraderError, Settings
from streamer._cli.main import main
from streamer.archive.agreement import read_readers, write_agreement
from streamer.archive.jobs import Job, find_recordings, result_folder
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


def test_a_stored_result_stays_finished_unless_its_settings_change(video, tmp_path):
    def stamped(**settings):
        return Job(video, tmp_path, tmp_path, Settings(**settings), "default", "files", "auto", 1).stamp()

    stored = (
        '"files", "auto", {"fps": 5.0, "crop": null, "rule": null, "pictures": true, "overwrite": false, '
        '"replay": false, "record": false, "split_s": 60.0, "duration_s": null, "timeout_s": 5.0, '
        '"input_format": null, "input_size": null, "input_rate": null}]'
    )
    assert stamped().endswith(stored) and not stamped(nvdec=True).endswith(stored)


def test_listed_paths_never_lead_out_of_the_output(tmp_path):
    (tmp_path / "list.csv").write_text("file\n../a/x.mp4\n/b/x.mp4\nx.mp4\n./x.mp4\n")
    folders = {result_folder(tmp_path / "out", name).resolve() for name in find_recordings([tmp_path / "list.csv"])}
    assert len(folders) == 3 and all(folder.is_relative_to(tmp_path / "out") for folder in folders)


def test_dicom_without_a_suffix_is_found(tmp_path):
    write_dicom(tmp_path / "IM000001", b"video!")
    (tmp_path / "README").write_text("not a recording")
    assert list(find_recordings([tmp_path])) == ["IM000001"]


def test_agreement_with_readers(tmp_path):
    rng = np.random.default_rng(0)
    readers = rng.integers(4, size=60)
    model = (readers + rng.integers(-1, 2, 60)).clip(0, 3)
    readers[7], model[7] = 0, 3
    rows = [
        {"file": f"s{i % 2}/{i}.mp4", "mes": int(mes), "confidence": 0.7, "folder": ""} for i, mes in enumerate(model)
    ]
    rows += [{"file": f"s{i}/twin.mp4", "status": "error"} for i in range(2)]
    recordings = {row["file"]: tmp_path / row["file"] for row in rows}
    table = tmp_path / "readers.csv"
    table.write_text(
        "file;MES\n" + "".join(f"{i}.MP4;{grade}\n" for i, grade in enumerate(readers)) + "s0/twin.mp4;1\nlost.mp4;1\n"
    )
    write_agreement(tmp_path, rows, *read_readers(table, recordings))
    agreement = json.loads((tmp_path / "agreement.json").read_text())
    (found,) = agreement["readers"]
    assert found["qwk"] == pytest.approx(cohen_kappa_score(readers, model, weights="quadratic"), abs=1e-4)
    assert found["qwk_interval_95"][0] < found["qwk"] < found["qwk_interval_95"][1] and found["confusion"][0][3] == 1
    assert (found["compared"], found["without_model_grade"], agreement["not_in_archive"]) == (60, 1, ["lost.mp4"])
    assert rows_in(tmp_path, "disagreements.csv")[0]["file"] == "s1/7.mp4"
    table.write_text("file,grade\ntwin.mp4,1\n")
    with pytest.raises(GraderError, match=r"could be s0/twin\.mp4 or s1/twin\.mp4"):
        read_readers(table, recordings)
