"""Second writers, kills and full disks never leave a wrong grade, and never cost a reader's work."""

import json
import random
import resource
import shutil
import signal
import threading
import time
from contextlib import suppress

import av
import cv2
import numpy as np
import psutil
import pytest
from helpers import command, report_in, rows_in, running, until, write_log
from media import procedure, write_video
from sklearn.datasets import load_sample_images

from streamer import GraderError, Rule, Settings, rescore
from streamer._cli.main import main
from streamer.reports.annotate import annotate

REVIEW = json.dumps({"reader": "A", "mes": 2, "segments": [], "exclusions": []})


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """The worst disease comes last, so a log that is cut short has too low a grade."""
    folder, small = (
        tmp_path_factory.mktemp("recordings"),
        [np.ascontiguousarray(frame[::2, ::2]) for frame in procedure()],
    )
    write_video(folder / "severe.mp4", small[10:30] * 6 + small[40:])
    write_video(folder / "healthy.mp4", small[10:30] * 3)
    return folder


def test_a_second_writer_is_told_who_holds_the_folder(grader, video, tmp_path, capsys):
    statuses = []

    def intrude(reading):
        if reading.time_s == 2:
            statuses.extend(
                main([*words, "--out", str(tmp_path)])
                for words in ([str(video), "--overwrite"], ["--rescore", str(tmp_path)], [str(video.parent)])
            )

    assert grader.analyse(video, tmp_path, on_frame=intrude).status == "complete" and statuses == [2, 2, 2]
    assert capsys.readouterr().err.count(f"in use by process {psutil.Process().pid}") == 3
    assert not [path for path in tmp_path.iterdir() if path.name.startswith(".")]


def test_overwriting_keeps_a_review_with_its_own_recording(grader, video, recordings, run):
    (run / "review.json").write_text(REVIEW)
    grader.analyse(video, run, Settings(overwrite=True, fps=2))
    assert json.loads((run / "review.json").read_text())["mes"] == 2
    assert grader.analyse(recordings / "healthy.mp4", run, Settings(overwrite=True)).mes == 0
    assert not (run / "review.json").exists()
    assert (run / "replaced-1" / "review.json").read_text() == REVIEW and report_in(run / "replaced-1")["mes"] == 3


def test_what_is_derived_from_a_report_is_renewed_with_it(run):
    assert main(["--rescore", str(run), "--fhir"]) == 0
    mes = rescore(run, Rule(kind="mean")).mes
    conclusion = json.loads((run / "report.fhir.json").read_text())["entry"][0]["resource"]["conclusion"]
    assert mes == 2 and "MES 2" in conclusion and "MES 3." not in conclusion


def test_a_restart_finishes_the_procedure_that_a_kill_left(grader, tmp_path):
    write_log(tmp_path, [(20, 3)], finished=False, live=True)
    (tmp_path / ".partial-0000.run.json").touch()
    assert list(grader.watch(procedure()[10:30], tmp_path, Settings(input_rate=10))) == [tmp_path / "procedure-002"]
    assert (report_in(tmp_path)["status"], report_in(tmp_path)["mes"]) == ("partial", 3) and not list(
        tmp_path.glob(".*")
    )


def test_a_hang_up_ends_a_run_with_its_report(tmp_path):
    with running(
        "streamer",
        "lavfi:smptebars",
        "--out",
        tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        until(lambda: rows_in(tmp_path))
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 0
    assert report_in(tmp_path)["problems"] == ["interrupted"]


def test_an_archive_on_a_full_disk_fails(recordings, tmp_path):
    done = command(
        "streamer",
        recordings,
        "--out",
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000,) * 2),
    )
    assert done.returncode == 2 and "free some space" in done.stderr and "Traceback" not in done.stderr


def test_an_annotated_video_is_whole_or_absent_and_shows_no_room(grader, tmp_path):
    room = load_sample_images().images[0]
    frames = [cv2.resize(room[k : k + 300, k : k + 400], (720, 480)) for k in range(20)] + procedure()[40:]
    grader.analyse(path := write_video(tmp_path / "a.mp4", frames), out := tmp_path / "out")
    stop = threading.Event()
    assert annotate([path], out, Settings(), lambda time_s: time_s > 3 and stop.set(), stop) is None
    assert not list(out.glob("*.mp4"))
    with av.open(annotate([path], out, Settings())) as container:
        shown = {frame.time: frame.to_ndarray(format="gray")[60:-60].max() > 30 for frame in container.decode(video=0)}
    assert all(lit == (time_s >= 2) for time_s, lit in shown.items()) and len(shown) == 60


@pytest.mark.parametrize("kind", ["archive", "recording"])
def test_kills_at_random_moments_never_store_another_grade(kind, recordings, tmp_path):
    words = [recordings] if kind == "archive" else [recordings / "severe.mp4", "--overwrite"]
    expected, chance, out = {"severe.mp4": (3, 16), "healthy.mp4": (0, 6)}, random.Random(40), tmp_path / "out"

    def check():
        reports = [json.loads(path.read_text()) for path in out.rglob("report.json")]
        assert all((report["mes"], report["readable_s"]) == expected[report["source"]] for report in reports)
        assert all(row["mes"] in ("", str(expected[row["file"]][0])) for row in rows_in(out, "summary.csv"))
        return {report["source"] for report in reports}

    for _ in range(4):
        began = time.time()
        with running("streamer", *words, "--out", out, stdout=None, stderr=None) as process:

            def writing(process=process, began=began):
                with suppress(OSError):
                    return process.poll() is not None or any(
                        log.stat().st_mtime > began for log in out.rglob("frames.csv")
                    )

            until(writing)
            time.sleep(chance.uniform(0, 0.6))
            workers = psutil.Process(process.pid).children() if process.poll() is None else []
            assert process.poll() in (None, 0)
        check()
    assert command("streamer", *words, "--out", out).returncode == 0
    assert (
        len(check()) == (2 if kind == "archive" else 1)
        and not list(out.rglob(".partial-*"))
        and not list(out.glob(".running-*"))
    )
    until(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))


def test_a_rescore_into_another_run_is_refused(run, tmp_path):
    with pytest.raises(GraderError, match="holds an earlier run; choose another `out`"):
        rescore(run, out=shutil.copytree(run, tmp_path / "other"))
