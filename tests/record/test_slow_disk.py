"""A disk that is slow to flush delays no grade, and one that fails is reported."""

import errno
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import report_in, rows_in, until

from streamer import GraderError, Settings, rescore

WAYS = {"analyse": Settings(fps=None), "watch": Settings(fps=None, replay=True)}


@pytest.mark.parametrize("way", WAYS)
def test_frames_are_graded_and_logged_while_a_flush_hangs(grader, video, tmp_path, monkeypatch, way):
    flushes, done, times, fsync = [], threading.Event(), [], os.fsync

    def hang(descriptor):
        flushes.append(descriptor)
        done.wait()
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", hang)
    with ThreadPoolExecutor() as pool:
        grading = pool.submit(
            getattr(grader, way), video, tmp_path, WAYS[way], on_frame=lambda reading: times.append(reading.time_s)
        )
        try:
            until(lambda: 7.9 in times, 30)
            assert len(rows_in(tmp_path)) == len(times)
            assert len(flushes) == 1 and not grading.done()
        finally:
            done.set()
    grading.result()
    assert report_in(tmp_path)["status"] == "complete"  # so no earlier flush wrote its facts over the last one's


def test_a_live_record_reaches_the_disk_as_it_grows(grader, video, tmp_path):
    def decoded():
        return (tmp_path / "run.json").exists() and json.loads((tmp_path / "run.json").read_text())["decoded"]

    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(grader.watch, video, tmp_path, WAYS["watch"], stop=stop)
        first = until(decoded)
        until(lambda: first < decoded() < 80, 30)
        stop.set()
    assert watching.result()[tmp_path].status in ("partial", "ungradable")


@pytest.mark.parametrize("way", WAYS)
def test_one_failed_flush_is_an_error_and_the_rows_are_kept(grader, video, tmp_path, monkeypatch, way):
    fsync = os.fsync

    def fail_once(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises(GraderError, match=r"can't write there \(Input/output error\); streamer.rescore"):
        getattr(grader, way)(video, tmp_path, WAYS[way])
    assert rescore(tmp_path).frames["analysed"] == len(rows_in(tmp_path)) > 0
