"""Seeded property tests of timestamps and DICOM."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import procedure, write_dicom, write_video

from streamer import GraderError, Settings
from streamer.sources.clock import Clock, Sampler
from streamer.sources.dicom import DicomVideo

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
rates = st.sampled_from([10, 24, 25, 30000 / 1001, 50, 60])
offsets = st.floats(-1e5, 1e5)


def times_of(stamps, fps, longest_gap_s=10):
    clock = Clock(longest_gap_s)
    return np.array([clock.time(stamp, 1 / fps) for stamp in stamps])


@seeded
@given(st.lists(st.none() | offsets | st.floats(0, 3), min_size=1, max_size=80), rates)
def test_time_starts_at_zero_and_rises_as_logged(stamps, fps):
    logged = [float(f"{time:.3f}") for time in times_of(stamps, fps)]
    assert logged[0] == 0 and logged == sorted(set(logged))


@seeded
@given(rates, offsets, st.sets(st.integers(0, 99)), st.integers(2, 97), st.floats(20, 1e5), st.sampled_from([-1, 1]))
def test_missing_stamps_and_a_new_clock_take_no_time(fps, offset, missing, at, jump, sign):
    stamps = [None if i in missing else offset + i / fps + sign * jump * (i >= at) for i in range(100)]
    assert times_of(stamps, fps) == pytest.approx(np.arange(100) / fps, abs=1e-6)


@seeded
@given(rates, st.integers(1, 98), st.floats(1.5, 1e5), st.sampled_from([-1, 1]))
def test_one_wild_stamp_moves_nothing(fps, at, jump, sign):
    stamps = [i / fps + sign * jump * (i == at) for i in range(100)]
    assert times_of(stamps, fps, 3600) == pytest.approx(np.arange(100) / fps, abs=1e-6)


@seeded
@given(st.lists(st.floats(0.005, 0.9), min_size=1, max_size=50), offsets)
def test_a_variable_rate_is_kept(steps, offset):
    times = np.cumsum([0, *steps])
    assert times_of(times + offset, 25) == pytest.approx(times, abs=1e-6)


def test_stamps_in_decoding_order_or_all_equal_keep_the_length():
    assert times_of([(i + (2, -1, -1)[(i - 1) % 3] * (i > 0)) / 25 for i in range(100)], 25)[-1] == pytest.approx(
        99 / 25, abs=0.01
    )
    assert times_of([7.0] * 100, 25)[-1] == pytest.approx(99 / 25)


@seeded
@given(rates, st.floats(0.5, 10))
def test_sampling_keeps_its_rate(fps, wanted):
    sampler = Sampler(wanted)
    assert sum(sampler.takes(i / fps) for i in range(int(60 * fps))) == pytest.approx(60 * wanted, abs=1.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dicom")


@pytest.fixture(scope="module")
def dicom(folder):
    clip = write_video(folder / "clip.ts", [frame[::8, ::8] for frame in procedure()[10:14]])
    return write_dicom(folder / "clip.dcm", clip.read_bytes(), fragments=3, FrameTime=100).read_bytes()


@seeded
@given(st.binary(min_size=40, max_size=400), st.integers(1, 9), st.integers(0, 400))
def test_fragments_read_as_one_file(folder, payload, fragments, at):
    with DicomVideo(write_dicom(folder / "joined.dcm", payload * 2, fragments)) as video:
        video.seek(at)
        assert video.read() == (payload * 2)[at:] and not video.cut_short


@seeded
@given(st.dictionaries(st.integers(128, 520), st.integers(0, 255), max_size=6), st.none() | st.integers(132, 3000))
def test_a_damaged_dicom_gives_a_report_or_a_clear_refusal(grader, folder, dicom, changes, length):
    content = bytearray(dicom)
    for at, value in changes.items():
        content[at] = value
    (folder / "fuzzed.dcm").write_bytes(content[:length])
    try:
        outcome = repr(grader.analyse(folder / "fuzzed.dcm", folder / "out", Settings(overwrite=True)))
    except GraderError as error:
        outcome = str(error)
    assert "fuzzed.dcm" in outcome and "Secret" not in outcome and "\n" not in outcome
