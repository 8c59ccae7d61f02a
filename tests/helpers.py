"""Run the commands as a user does, and read what they wrote."""

import csv
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np


def command(package, *arguments, **options):
    words = [sys.executable, "-m", package, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, **options)


@contextmanager
def running(package, *arguments, **options):
    words = [sys.executable, "-m", package, *map(str, arguments)]
    with subprocess.Popen(
        words, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition, timeout_s=90):
    """The limit only ends a test that is stuck; nothing asserts a speed."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def rows_in(folder, name="frames.csv"):
    if not (folder / name).exists():
        return []
    with (folder / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def likely(grade, confidence=0.9):
    probabilities = np.full(4, (1 - confidence) / 3)
    probabilities[grade] = confidence
    return probabilities


def write_log(folder, script, fps=5, **facts):
    """A finished run from (seconds, grade or state or probabilities) pairs."""
    folder.mkdir(exist_ok=True)
    lines = ["time_s,state,p0,p1,p2,p3,grade"]
    for what in [what for seconds, what in script for _ in range(round(seconds * fps))]:
        cells = f"{what},,,,,"
        if not isinstance(what, str):
            p = likely(what) if isinstance(what, int) else np.array(what)
            cells = f"readable,{','.join(f'{x:.4f}' for x in p)},{p.argmax()}"
        lines.append(f"{(len(lines) - 1) / fps:.3f},{cells}")
    (folder / "frames.csv").write_text("\n".join(lines) + "\n")
    (folder / "run.json").write_text(json.dumps({"finished": True, **facts}))
    return folder
