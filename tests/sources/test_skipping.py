"""Frames that won't be graded aren't decoded, and nothing in the result shows it."""

import av
import numpy as np
import pytest
from media import procedure, write_video

from streamer import Settings
from streamer.sources.clock import Sampler
from streamer.sources.decoder import Decoder
from streamer.sources.recording import Recording

VARIABLE = [i / 25 + 0.3 * (i // 40) for i in range(100)]
FORMS = {
    "b-frames.mp4": {"options": {"bf": "3", "b_strategy": "0"}},
    "b-frames.ts": {"options": {"bf": "3", "b_strategy": "0"}},
    "variable.mkv": {"options": {"bf": "3", "b_strategy": "0"}, "times": VARIABLE},
    "hevc.mkv": {"codec": "libx265"},
    "jpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "variable jpeg.mkv": {"codec": "mjpeg", "pix_fmt": "yuvj422p", "times": VARIABLE},
    "prores.mov": {"codec": "prores_aw", "pix_fmt": "yuv422p10le"},
}


def small_frames():
    return [np.ascontiguousarray(frame[::3, ::3]) for frame in procedure(25)[100:]]


def read(path, fps):
    with Recording([path], Settings(fps=fps)) as recording:
        frames = [(each.time_s, each.pixels and each.pixels.to_ndarray(format="gray").tobytes()) for each in recording]
        return frames, recording.outcome(False)


@pytest.mark.parametrize("name", FORMS)
def test_the_frames_times_and_counts_are_those_of_decoding_all(name, tmp_path, monkeypatch):
    path = write_video(tmp_path / name, small_frames(), 25, **FORMS[name])
    every, whole = read(path, None)
    really, timed = [], Decoder._timed
    monkeypatch.setattr(Decoder, "_timed", lambda self, frame: really.append(1) or timed(self, frame))
    sampled, outcome = read(path, 5)
    takes = Sampler(5).takes
    assert sampled == [frame for frame in every if takes(frame[0])]
    assert outcome == whole and whole["decoded"] == 100 and len(really) < 80


@pytest.mark.parametrize("name", ["b-frames.mp4", "jpeg.avi"])
def test_damage_in_a_frame_that_is_not_graded_is_still_counted(name, tmp_path):
    path = write_video(tmp_path / name, small_frames(), 25, **FORMS[name])
    content = bytearray(path.read_bytes())
    with av.open(path) as container:
        [packet] = [each for each in container.demux() if each.size and round(each.pts * each.time_base * 25) == 53]
    start = content.index(bytes(packet))
    content[start : start + packet.size] = bytes(packet.size)
    path.write_bytes(content)
    assert read(path, 5)[1]["problems"] == read(path, None)[1]["problems"] == ["damaged packets skipped: 1"]
