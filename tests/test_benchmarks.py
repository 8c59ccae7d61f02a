"""The made-up videos behind the documented figures show what the docs say of them."""

import numpy as np
import pytest

from benchmarks import healthy
from streamer import sample


def test_an_animation_keeps_moving_and_shows_each_still_for_its_time(grader, monkeypatch):
    monkeypatch.setattr(healthy, "lingering_s", lambda views, rng: np.full(views, 5.0))
    report = healthy.report_on(grader, [sample.picture(grade, 0, healthy.SIDE) for grade in (0, 3)], seed=0)
    assert report.readable_s == report.duration_s == pytest.approx(10, abs=0.2)
    assert report.burden["share_mes_2_or_3"] == pytest.approx(0.5, abs=0.1)
