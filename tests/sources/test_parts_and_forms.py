"""Parts and ranges of a recording, wide colour, and DICOM that holds its frames one by one."""

import hashlib
import io
from pathlib import Path

import av
import numpy as np
import pydicom
import pytest
from helpers import report_in, rows_in
from media import FPS, procedure, write_video
from PIL import Image
from pydicom import uid

from streamer import GraderError, Settings
from streamer._cli.main import main
from streamer.picture.shrink import shrunk
from streamer.pixels import WHOLE
from streamer.sources.stills import read_still


def test_parts_are_graded_as_one(reference, tmp_path):
    parts = [
        write_video(tmp_path / name, procedure()[cut])
        for name, cut in (("a.mp4", slice(60)), ("b.mkv", slice(60, None)))
    ]
    assert main([*map(str, parts), "--parts", "--out", str(tmp_path / "out")]) == 0
    report, whole = report_in(tmp_path / "out"), report_in(reference)
    assert all(report[key] == whole[key] for key in ("status", "mes", "duration_s", "readable_s", "frames"))
    assert report["source_sha256"] == hashlib.sha256(b"".join(part.read_bytes() for part in parts)).hexdigest()
    (tmp_path / "list.csv").write_text("File,Part of\na.mp4,Smith\nb.mkv,smith\n")
    assert main([str(tmp_path / "list.csv"), "--out", str(tmp_path / "listed")]) == 0
    assert [(row["mes"], row["duration_s"]) for row in rows_in(tmp_path / "listed", "summary.csv")] == [("3", "8.0")]


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
def test_a_range_is_graded_at_the_recordings_own_times(suffix, grader, tmp_path):
    small = [np.ascontiguousarray(frame[::2, ::2]) for frame in procedure()]
    path = write_video(tmp_path / f"long{suffix}", small[40:] * 6 + small[10:30] * 3 + small[40:])
    assert main([str(path), "--start", "0:24", "--end", "30", "--out", str(tmp_path / "out")]) == 0
    report, rows = report_in(tmp_path / "out"), rows_in(tmp_path / "out")
    assert (report["status"], report["mes"], report["readable_s"], report["duration_s"]) == ("complete", 0, 6, 30)
    assert [(row["time_s"], row["state"]) for row in rows[:2]] == [("0.000", "excluded"), ("24.000", "readable")]
    with pytest.raises(GraderError, match=r"ends at 34\.0 s, before the start"):
        grader.analyse(path, settings=Settings(start_s=60))


def test_a_title_that_is_not_utf_8_is_no_fault(grader, tmp_path):
    path = write_video(
        tmp_path / "a.mp4", procedure(), setup=lambda container, _: container.metadata.update(title="JosXX")
    )
    path.write_bytes(path.read_bytes().replace(b"JosXX", b"Jos\xe9 "))
    assert grader.analyse(path).status == "complete"


@pytest.mark.parametrize(("transfer", "levels"), [("bt709", 3), ("smpte2084", 6), ("arib-std-b67", 12)])
def test_wide_colour_is_converted_by_its_tags(transfer, levels):
    original = np.ascontiguousarray(procedure()[60][100:356, 350:606])
    frame = av.VideoFrame.from_ndarray(original, format="rgb24")
    graph = av.filter.Graph()
    wide = (
        f"in_primaries=bt709:in_transfer=bt709:out_color_matrix=bt2020nc:out_primaries=bt2020:out_transfer={transfer}"
    )
    source = graph.add("buffer", "video_size=256x256:pix_fmt=rgb24:time_base=1/25:pixel_aspect=1/1")
    graph.link_nodes(
        source, graph.add("scale", wide), graph.add("format", "yuv420p10le"), graph.add("buffersink")
    ).configure()
    graph.vpush(frame)
    assert np.abs(shrunk(graph.vpull(), WHOLE, 256, 256) - original.astype(float)).mean() < levels


def write_frames(path, frames, syntax, **fields):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.VideoEndoscopicImageStorage, "1.2.3"
    dataset.set_pixel_data(np.stack(frames), "RGB", 8, generate_instance_uid=False)
    if syntax == uid.JPEGBaseline8Bit:
        jpegs = [
            Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=92) or file.getvalue() for frame in frames
        ]
        dataset.PixelData, dataset.PhotometricInterpretation = pydicom.encaps.encapsulate(jpegs), "YBR_FULL_422"
        dataset.file_meta.TransferSyntaxUID = syntax
    elif syntax == uid.RLELossless:
        dataset.compress(syntax)
    dataset.update(fields)
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize(
    ("syntax", "timing"),
    [
        (uid.JPEGBaseline8Bit, {"FrameTime": 500}),
        (uid.RLELossless, {"CineRate": 2}),
        (uid.ExplicitVRLittleEndian, {"FrameTimeVector": [0] + [500] * 15}),
    ],
)
def test_multi_frame_dicom_is_a_recording(syntax, timing, grader, tmp_path):
    path = write_frames(
        tmp_path / "1.2.840.99", [frame[::2, ::2] for frame in procedure()[:: FPS // 2]], syntax, **timing
    )
    report = grader.analyse(path)
    assert (report.status, report.mes, report.duration_s, report.readable_s) == ("complete", 3, 8, 6)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    assert "cut short" in grader.analyse(path).problems[-1]


def test_frames_without_a_rate_need_one(grader, tmp_path):
    path = write_frames(tmp_path / "a.dcm", [frame[::2, ::2] for frame in procedure()[::5]], uid.JPEGBaseline8Bit)
    with pytest.raises(GraderError, match=r"no frame time.*input_rate"):
        grader.analyse(path)
    assert grader.analyse(path, settings=Settings(input_rate=2)).duration_s == 8


SAMPLES = Path(pydicom.data.__file__).with_name("test_files")


@pytest.mark.parametrize("name", ["SC_rgb_jpeg_gdcm.dcm", "SC_rgb_jls_lossy_line.dcm"])
def test_lossless_jpeg_and_jpeg_ls_use_a_plug_in_or_name_it(name, monkeypatch):
    assert read_still(SAMPLES / name).shape == (100, 100, 3)
    monkeypatch.setattr(pydicom.pixels.decoders.base.Decoder, "is_available", False)
    with pytest.raises(GraderError, match="pip install pylibjpeg"):
        read_still(SAMPLES / name)


def test_none_of_pydicoms_own_files_gives_a_traceback(grader):
    outcomes = set()
    for path in sorted(SAMPLES.rglob("*")):
        for grade in (grader.analyse, grader.grade_still):
            try:
                outcomes.add(type(grade(path)))
            except GraderError as error:
                outcomes.add(path.name in str(error))
    assert True in outcomes and False not in outcomes and len(outcomes) > 1
