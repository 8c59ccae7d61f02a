"""The GPU benchmark's own steps, at a tiny scale and on whatever this machine has."""

import pytest

from benchmarks import gpu


@pytest.mark.slow
def test_every_target_gets_a_figure(tmp_path):
    scale = gpu.Scale((320, 240), recording_s=4, live_s=4, copies=2, calls=2, stills=40)
    figures = {figure.what: figure for _, figure in gpu.figures(tmp_path, ["default"], "auto", scale)}
    for what in ("network, frames/s", "network at batch 1, p50 ms", "one recording, frames/s"):
        assert figures[what].value > 0
    assert figures["live at 60 frames/s, p99 ms"].value > 0
    assert figures["training's data loading, views/s"].value > 0
    assert any(what.startswith("archive") and figure.value > 0 for what, figure in figures.items())


def test_a_row_says_whether_its_target_is_met():
    rows = [gpu.Figure("", 3, **target).row()[2:] for target in ({"least": 2}, {"most": 2.5}, {})]
    assert rows == [("at least 2", "met"), ("at most 2.5", "MISSED"), ("", "")]
