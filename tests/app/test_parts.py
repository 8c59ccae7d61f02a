"""What needs no browser."""

import ast
import http.client
import socket
import threading
from itertools import repeat, takewhile
from pathlib import Path
from queue import Queue

import pytest
from helpers import command, until

import demo
import streamer
from demo.__main__ import main
from demo.live import stretches
from demo.uploads import file_name
from demo.views import public
from streamer import Settings, named_source, sample


def test_the_app_uses_only_public_names():
    imported = set()
    for path in Path(demo.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    used = {name for name in imported if name.split(".")[0] in ("streamer", "trainer", "export")}
    assert "streamer.Grader" in used and used <= {f"streamer.{name}" for name in streamer.__all__}


@pytest.mark.parametrize(
    ("text", "name", "address"),
    [
        ("Endo 2.1=rtsp://u:hunter2@cam/a", "Endo 2.1", "rtsp://u:hunter2@cam/a"),
        ("St Mary's = rtsp://u:hunter2@cam/a?b=c", "St Mary's", "rtsp://u:hunter2@cam/a?b=c"),
        ("A=B: 1/2=rtsp://u:hunter2@cam/a", "A=B: 1/2", "rtsp://u:hunter2@cam/a"),
        ("rtsp://u:hunter2@cam/a?b=c", "rtsp://cam/a", "rtsp://u:hunter2@cam/a?b=c"),
        ("dshow:video=USB", "dshow:video=USB", "dshow:video=USB"),
        ("Card=dshow:video=USB", "Card", "dshow:video=USB"),
    ],
)
def test_a_sources_name(text, name, address):
    assert named_source(text) == (name, address)


@pytest.mark.parametrize(
    "text", ["Room rtsp://u:hunter2@cam", "Room=rtsp:/u:hunter2@cam", "u:hunter2@cam/a", "Room=http://u:hunter2@cam"]
)
def test_a_mistyped_source_is_refused_without_its_password(text, capsys):
    assert main(["--source", text]) == 2
    assert "--source number 1" in (said := capsys.readouterr().err) and "hunter2" not in said


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/srv/my study/a:b/visit 1.mp4: no such file", "visit 1.mp4: no such file"),
        (r"C:\Users\x\visit.mp4: Input/output error", "visit.mp4: Input/output error"),
        ("The tables could not be renewed: /srv/x/summary.csv: no", "The tables could not be renewed: summary.csv: no"),
        ("rtsp://cam/live: can't be opened", "rtsp://cam/live: can't be opened"),
    ],
)
def test_messages_show_no_folder(text, shown):
    assert public(text) == shown
    assert "visit" not in public(text, blind=True)


def test_an_uploads_name_stays_in_its_folder():
    assert [file_name(name) for name in ("../../a.mp4", "..", "C:\\x\\b?.mp4")] == ["a.mp4", "recording", "b_.mp4"]


def test_time_without_frames_is_a_gap():
    history = [(0.0, "readable", 3), (0.2, "readable", 3), (5.0, "readable", 1)]
    assert stretches(history, 9.0) == [
        (0, 0.4, "readable", 3),
        (0.4, 5, "gap", -1),
        (5, 5.2, "readable", 1),
        (5.2, 9, "gap", -1),
    ]


def test_another_sites_page_is_refused(launch, tmp_path):
    app = launch("--results", tmp_path, "--blind")

    def status(method, path, **headers):
        connection = http.client.HTTPConnection(app.address.split("/")[2], timeout=90)
        connection.request(method, path, headers=headers)
        return connection.getresponse().status

    assert (status("GET", "/"), status("GET", "/", Host="example.org")) == (200, 403)
    assert status("POST", "/api/procedures/0/reviews", Cookie="uc-grader-browser=a") == 403


def test_a_program_grades_a_still_through_gradio_and_nothing_is_kept(launch, grader, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    from gradio_client import Client, handle_file
    from PIL import Image

    app = launch("--results", tmp_path / "results")
    Image.fromarray(next(iter(sample.frames([(1, 3)], 5)))).save(still := tmp_path / "still.png")
    client = Client(app.address, verbose=False, analytics_enabled=False)
    found = client.predict(handle_file(still), api_name="/grade_still")
    assert found["grade"] == grader.grade_still(still).grade is not None
    assert not list((tmp_path / "TMPDIR").rglob("*.png"))
    with pytest.raises(Exception, match=r"upload|cache"):
        client.predict({"path": str(still)}, api_name="/grade_still")
    assert still.exists()


def test_a_port_that_is_taken_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ended = command("demo", "--results", tmp_path, "--port", taken.getsockname()[1])
    assert ended.returncode == 2 and ended.stderr.startswith("error: can't serve on port")


def test_a_procedure_that_is_ended_by_hand_is_complete_and_its_rest_joins_no_other(grader, tmp_path):
    rooms, readings, frames, reports = [], [], Queue(), {}

    def show(*script):
        count = len(readings)
        for frame in sample.frames(script, 5):
            frames.put(frame)
            count += 1
        until(lambda: len(readings) == count)

    def watch():
        source = takewhile(lambda frame: frame is not None, (frames.get() for _ in repeat(None)))
        settings = Settings(input_rate=5, fps=None)
        reports.update(grader.watch(source, tmp_path, settings, on_room=rooms.append, on_frame=readings.append))

    (watching := threading.Thread(target=watch, daemon=True)).start()
    show((1, "black"))
    assert rooms[0].status == "connected" and rooms[0].end_procedure() is None
    show((5, 3))
    folder, report = rooms[0].end_procedure()
    show((2, 3), (5, "black"))
    assert not readings[-1].in_procedure
    show((4, 0))
    frames.put(None)
    watching.join()
    assert (folder, report.status, rooms[0].status) == (tmp_path, "complete", "ended")
    assert [round(each.readable_s) for each in reports.values()] == [5, 2, 4]
