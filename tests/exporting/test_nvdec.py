"""Decoding on an NVIDIA GPU, against decoding on the CPU."""

import av
import pytest
import torch
from media import procedure, write_video
from sources.test_recordings import FORMS, severities

from streamer import Grader, GraderError, Settings
from streamer._cli.main import main
from streamer.machine import has_gpu
from streamer.model.backends.cuda import CudaBackend
from streamer.sources.nvdec import streams

OTHER_CODECS = {
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime"}},
    "prores.mov": {"codec": "prores", "pix_fmt": "yuv422p10le"},
    "422.mp4": {"pix_fmt": "yuv422p"},
    "444.mp4": {"pix_fmt": "yuv444p"},
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", [*FORMS, *OTHER_CODECS])
def test_every_form_gives_the_cpus_result(name, grader, tmp_path):
    if name in FORMS:
        FORMS[name](tmp_path / name)
    else:
        write_video(tmp_path / name, procedure(), **OTHER_CODECS[name])
    on_cpu = grader.analyse(tmp_path / name, tmp_path / "cpu", Settings(fps=None))
    on_gpu = grader.analyse(tmp_path / name, tmp_path / "gpu", Settings(fps=None, nvdec=True))
    assert (on_gpu.status, on_gpu.mes, on_gpu.frames) == ("complete", on_cpu.mes, on_cpu.frames)
    (times, severity), expected = severities(tmp_path / "gpu"), severities(tmp_path / "cpu")
    assert times == expected[0] and abs(sum(severity) - sum(expected[1])) < 0.05 * len(times)


@pytest.mark.gpu
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_frames_stay_on_the_card_though_torch_was_there_first(pix_fmt, tmp_path, monkeypatch, caplog):
    video = write_video(tmp_path / "hevc.mp4", procedure(), codec="libx265", pix_fmt=pix_fmt)
    grader, given, call = Grader(backend="torch"), set(), CudaBackend.__call__
    on_cpu = grader.analyse(video, settings=Settings(fps=None))
    monkeypatch.setattr(CudaBackend, "__call__", lambda self, frames: given.add(type(frames)) or call(self, frames))
    on_gpu = grader.analyse(video, settings=Settings(fps=None, nvdec=True))
    assert given == {torch.Tensor} and "NVDEC's frames" not in caplog.text and on_gpu.mes == on_cpu.mes
    assert on_gpu.readable_s == pytest.approx(on_cpu.readable_s, abs=0.3)


@pytest.mark.gpu
def test_an_archive_may_have_several_streams():
    assert 2 <= streams() <= 8


@pytest.mark.parametrize("device", ["CPU", "a GPU"])
@pytest.mark.parametrize(("name", "zeros"), [("zeroed.mp4", 376), ("lost packets.ts", 0)])
def test_damage_within_a_picture_is_noticed_wherever_the_model_runs(name, zeros, device, grader, tmp_path, monkeypatch):
    """NVDEC would call these complete."""
    monkeypatch.setattr(grader._model.backend, "device", device)
    video = write_video(tmp_path / name, procedure())
    content = bytearray(video.read_bytes())
    with av.open(video) as container:
        key = [packet for packet in container.demux() if packet.is_keyframe and packet.size][-2]
        middle = key.pos + key.size // 2 // 188 * 188
    content[middle : middle + 376] = bytes(zeros)
    video.write_bytes(content)
    assert grader.analyse(video, tmp_path / "out").status == "partial"


@pytest.mark.skipif(has_gpu(), reason="for a machine without a GPU")
def test_without_a_gpu_the_option_is_blamed_and_not_the_file(grader, video, tmp_path, capsys):
    assert main([str(video), "--nvdec", "--out", str(tmp_path)]) == 2
    assert "--nvdec: no NVIDIA GPU" in capsys.readouterr().err
    with pytest.raises(GraderError, match=r"nvdec=True\): no NVIDIA GPU"):
        grader.watch(video, tmp_path, Settings(replay=True, nvdec=True))
