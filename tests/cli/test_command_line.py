"""`python -m streamer`, as a process."""

import json
import resource
import signal
import subprocess
import sys

import pytest
from helpers import command, report_in, rows_in, running, until
from media import procedure
from PIL import Image

from streamer._cli.main import main
from streamer.machine import has_gpu


def test_the_sample_says_that_it_is_synthetic_and_needs_no_torch(tmp_path):
    script = (
        "import sys; from streamer._cli.main import main;"
        "assert not main(['--sample', '--backend', 'onnx']); assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    out = tmp_path / "results" / "synthetic-sample"
    assert "synthetic: a drawing" in done.stdout and "synthetic: a drawing" in (out / "report.html").read_text()
    assert (report_in(out)["status"], report_in(out)["mes"], report_in(out)["readable_s"]) == ("complete", 3, 18)


def test_the_contracts_files(video, tmp_path, capsys):
    assert main([str(video), "--out", str(tmp_path), "--jsonl", "--backend", "onnx"]) == 0
    report, rows = report_in(tmp_path), rows_in(tmp_path)
    assert (report["schema_version"], report["model"]["precision"]) == (1, "int8")
    assert list(rows[0]) == ["time_s", "state", "p0", "p1", "p2", "p3", "grade"]
    assert all((row["state"] == "readable") == bool(row["grade"]) == bool(row["p0"]) for row in rows)
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [event["event"] for event in events] == ["frame"] * len(rows) + ["report"]
    assert {event["unfamiliar"] for event in events[:-1]} == {False, True}


def test_an_earlier_run_is_never_silently_overwritten(video, run, capsys, monkeypatch):
    before = (run / "frames.csv").read_bytes()
    assert main([str(video), "--out", str(run), "--fps", "2"]) == 2
    assert "--overwrite" in capsys.readouterr().err and (run / "frames.csv").read_bytes() == before
    assert main([str(video), "--out", str(run), "--fps", "2", "--overwrite"]) == 0 and len(rows_in(run)) == 16
    monkeypatch.chdir(run)
    assert main([str(video)]) == main([str(video)]) == 0
    assert sorted(path.name for path in (run / "results").iterdir()) == ["procedure", "procedure-2"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "give a SOURCE"),
        (["gone.mp4"], "gone.mp4: no such file"),
        (["a.mp4", "--fps", "0"], "fps must be a positive number"),
        (["a.mp4", "--fps", "nan"], "fps must be a positive number"),
        (["a.mp4", "--crop", "1,2,3"], "crop must be"),
        (["a.mp4", "--model", "nowhere"], "nowhere: not a bundle"),
        (["a.mp4", "--record"], "--record is for live sources"),
        (["ftp://user:hunter2@127.0.0.1/a"], "a stream must be one of"),
        (["/dev/video987"], "/dev/video987: can't be opened"),
        (["--rescore", "."], "it has no frames.csv"),
        (["--images", "."], "no stills below it"),
    ],
)
def test_a_wrong_call_gives_status_2_and_one_line(words, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(words) == 2
    (line,) = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Model")]
    assert cause in line and "hunter2" not in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_gives_a_partial_report(number, video, tmp_path):
    with running("streamer", video, "--replay", "--out", tmp_path) as process:
        until(lambda: [row["state"] for row in rows_in(tmp_path)].count("readable") > 13)
        logged = len(rows_in(tmp_path))
        process.send_signal(number)
        assert process.wait() == (-9 if number == signal.SIGKILL else 0)
    if number == signal.SIGKILL:
        assert main(["--rescore", str(tmp_path)]) == 0
    report = report_in(tmp_path)
    assert report["status"] == "partial" and report["frames"]["analysed"] >= logged


def test_an_interrupted_recording_is_partial(grader, video, tmp_path):
    from threading import Event

    stop = Event()
    report = grader.analyse(video, tmp_path, on_frame=lambda reading: reading.time_s > 5 and stop.set(), stop=stop)
    assert (report.status, report.problems) == ("partial", ["interrupted"]) and report.duration_s < 7


def test_a_disk_that_takes_no_more_gives_a_clear_error_and_keeps_the_log(video, tmp_path):
    limit = (resource.RLIMIT_FSIZE, (70_000, 70_000))
    done = command("streamer", video, "--out", tmp_path, preexec_fn=lambda: resource.setrlimit(*limit))
    assert done.returncode == 2 and "can't write there" in done.stderr and "Traceback" not in done.stderr
    assert main(["--rescore", str(tmp_path)]) == 0 and report_in(tmp_path)["frames"]["readable"] >= 5


def test_stills_get_what_the_same_video_frames_get(reference, tmp_path, caplog):
    folder = tmp_path / "stills"
    (folder / "é b").mkdir(parents=True)
    severe = Image.fromarray(procedure()[60])
    severe.save(folder / "=1+1.PNG")
    severe.convert("RGBA").save(folder / "é b" / "alpha.tif")
    exif = Image.Exif()
    exif[274] = 6
    severe.rotate(90, expand=True).save(folder / "turned.jpg", quality=98, exif=exif)
    Image.fromarray(procedure()[0]).save(folder / "black.bmp")
    (folder / "cut.jpg").write_bytes((folder / "turned.jpg").read_bytes()[:9000])
    (folder / "._black.bmp").write_text("resource fork")
    assert main(["--images", str(folder), "--out", str(tmp_path)]) == 0
    rows = {row["file"]: row for row in rows_in(tmp_path, "images.csv")}
    assert [(rows[name]["state"], rows.pop(name)["grade"]) for name in ("black.bmp", "cut.jpg")] == [
        ("no_signal", ""),
        ("damaged", ""),
    ]
    assert "cut.jpg" in caplog.text and set(rows) == {"'=1+1.PNG", "é b/alpha.tif", "turned.jpg"}
    for row in rows.values():
        assert float(row["p3"]) == pytest.approx(float(rows_in(reference)[30]["p3"]), abs=0.08)


@pytest.mark.skipif(has_gpu(), reason="for a machine without a GPU")
def test_without_a_gpu_the_doctor_names_fixes_and_a_named_backend_fails(video, capsys):
    assert main(["--doctor"]) == 0
    lines = capsys.readouterr().out
    assert "ok  onnx" in lines and "no  tensorrt " in lines and "install the driver" in lines and "ok  h264" in lines
    assert main([str(video), "--backend", "tensorrt"]) == 2
    assert "no NVIDIA GPU" in capsys.readouterr().err
