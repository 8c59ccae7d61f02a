"""One procedure as different recorders write it, and files to refuse."""

import socket
from fractions import Fraction

import av
import cv2
import media
import numpy as np
import pytest
from helpers import report_in, rows_in
from media import FPS, procedure, write_dicom, write_video

from streamer import GraderError, Settings

FORMS = {}


def form(name):
    return lambda write: FORMS.setdefault(name, write)


def resized(width, height):
    return [cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in procedure()]


for name, arguments in {
    "10-bit.mkv": {"codec": "libx265", "pix_fmt": "yuv420p10le"},
    "jpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "b-frames.avi": {"options": {"bf": "3"}},
    "windows.wmv": {"codec": "wmv2"},
    "flash.flv": {},
    "bare.h264": {},
    "fragmented.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "late start.mkv": {"times": [500 + i / FPS for i in range(80)]},
    "wrap.ts": {"times": [2**33 / 90000 - 4 + i / FPS for i in range(80)]},
    "concat:sala 2, José 10:30 100%d.MP4": {"format": "mp4"},
}.items():
    form(name)(lambda path, arguments=arguments: write_video(path, procedure(), **arguments))


@form("program stream.mpg")
def _(path):
    write_video(path, procedure(25), 25, "mpeg2video")


@form("full-range.mp4")
def _(path):
    write_video(
        path,
        procedure(),
        setup=lambda _, s: setattr(s.codec_context, "color_range", 2),
        reformat={"dst_color_range": "JPEG"},
    )


@form("untagged hd on a blue panel.mp4")
def _(path):
    frames = []
    for frame in procedure():
        wide = np.full((720, 1280, 3), (20, 40, 110), np.uint8)
        wide[20:700, 40:720] = cv2.resize(frame[16:-16, 256:-16], (680, 680))
        for line in range(20):
            cv2.putText(wide, "Name, born 1970, room 3", (740, 40 + 32 * line), 0, 1, (255, 255, 255), 2)
        frames.append(wide)
    write_video(path, frames, reformat={"dst_colorspace": "ITU709"}, options={"x264-params": "colormatrix=undef"})


@form("interlaced.mts")
def _(path):
    fields = procedure(2 * FPS)
    frames = [
        np.where(np.arange(480)[:, None, None] % 2, later, first)
        for first, later in zip(fields[::2], fields[1::2], strict=True)
    ]
    write_video(path, frames, options={"flags": "+ildct+ilme"}, format="mpegts")


@form("variable rate.mkv")
def _(path):
    kept = [i for i in range(160) if i % 4 == 0 or 60 < i < 120 or i > 155]
    write_video(path, [procedure(20)[i] for i in kept], 20, times=[i / 20 for i in kept])


@form("rotated.mov")
def _(path):
    write_video(
        path, [np.rot90(frame, -1) for frame in procedure()], setup=lambda _, stream: stream.set_display_rotation(90)
    )


@form("anamorphic.mp4")
def _(path):
    write_video(
        path, resized(480, 480), setup=lambda _, s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(3, 2))
    )


@form("size change and clock reset.ts")
def _(path):
    first = write_video(path, procedure()[:50]).read_bytes()
    path.write_bytes(first + write_video(path, resized(960, 640)[50:]).read_bytes())


@form("cover first, sound longer.mp4")
def _(path):
    with av.open(write_video(path.with_name("plain.mp4"), procedure())) as plain, av.open(path, "w") as container:
        cover = container.add_stream("mjpeg", width=1024, height=768, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        video, sound = container.add_stream_from_template(plain.streams.video[0]), container.add_stream("aac", 8000)
        container.mux(cover.encode(av.VideoFrame.from_ndarray(np.zeros((768, 1024, 3), np.uint8), format="rgb24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 88000), np.float32), "fltp", "stereo")
        silence.sample_rate = 8000
        container.mux([*sound.encode(silence), *sound.encode(None)])
        for packet in plain.demux():
            if packet.size:
                packet.stream = video
                container.mux(packet)


@form("fragments.dcm")
def _(path):
    write_dicom(path, write_video(path.with_suffix(".mp4"), procedure()).read_bytes(), fragments=7)


@form("DICOM with a bare stream and no suffix")
def _(path):
    write_dicom(path, write_video(path.with_suffix(".h264"), procedure(), 25).read_bytes(), FrameTime=1000 / FPS)


def severities(folder):
    rows = [row for row in rows_in(folder) if row["state"] == "readable"]
    return [float(row["time_s"]) for row in rows], [sum(k * float(row[f"p{k}"]) for k in range(4)) for row in rows]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_result(name, grader, reference, tmp_path):
    FORMS[name](tmp_path / name)
    report = grader.analyse(tmp_path / name, tmp_path / "out")
    assert (report.status, report.mes) == ("complete", report_in(reference)["mes"])
    assert report.duration_s == pytest.approx(8, abs=0.15)
    assert report.readable_s == pytest.approx(6, abs=0.25)
    all_times = [float(row["time_s"]) for row in rows_in(tmp_path / "out")]
    assert all_times[0] == 0 and all_times == sorted(set(all_times))
    times, severity = severities(tmp_path / "out")
    assert np.abs(np.interp(times, *severities(reference)) - severity).mean() < 0.2


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".avi", ".dcm"])
def test_a_file_cut_short_is_partial(suffix, grader, tmp_path):
    options = {"container_options": {"movflags": "faststart"}} if suffix == ".mp4" else {}
    path = write_video(tmp_path / f"cut{suffix.replace('.dcm', '.ts')}", procedure(), **options)
    if suffix == ".dcm":
        path = write_dicom(tmp_path / "cut.dcm", path.read_bytes())
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    report = grader.analyse(path, tmp_path / "out")
    assert report.status == "partial" and 4 < report.duration_s < 7.5
    assert any("cut short" in problem for problem in report.problems)


def test_damaged_packets_are_skipped_and_counted(grader, video, tmp_path):
    content = bytearray(video.read_bytes())
    with av.open(video) as container:
        for packet in list(container.demux())[22:25]:
            content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    (tmp_path / "damaged.mp4").write_bytes(content)
    report = grader.analyse(tmp_path / "damaged.mp4", tmp_path / "out")
    assert report.status == "partial" and report.frames["damaged"] >= 3
    assert report.duration_s == pytest.approx(8, abs=0.15)


def test_a_pause_is_a_gap_and_not_readable_time(grader, tmp_path):
    path = write_video(tmp_path / "paused.mkv", procedure(), times=[i / FPS + 30 * (i >= 20) for i in range(80)])
    report = grader.analyse(path, tmp_path / "out")
    assert report.duration_s == pytest.approx(38, abs=0.1) and report.readable_s == pytest.approx(6, abs=0.3)
    assert report.gaps == [pytest.approx([2, 32], abs=0.3)]


@pytest.mark.parametrize("fps", [2, 5, None])
def test_totals_are_seconds_at_any_sampling(fps, grader, video, tmp_path):
    report = grader.analyse(video, tmp_path, Settings(fps=fps))
    assert (report.duration_s, report.readable_s) == (8, 6)
    assert report.frames == {
        "decoded": 80,
        "analysed": 8 * (fps or FPS),
        "readable": 6 * (fps or FPS),
        "dropped": 0,
        "damaged": 0,
    }
    assert sum(report.seconds_per_grade) == pytest.approx(6)


@pytest.mark.parametrize("name", ["rotated.mov", "flash.flv"])
def test_a_crop_is_given_in_the_upright_frame(name, grader, tmp_path):
    FORMS[name](tmp_path / name)
    assert grader.analyse(tmp_path / name, tmp_path / "a", Settings(crop=(256, 16, 448, 448))).readable_s == 6
    assert grader.analyse(tmp_path / name, tmp_path / "b", Settings(crop=(0, 0, 240, 480))).status == "ungradable"
    with pytest.raises(GraderError, match="outside its 720x480 frame"):
        grader.analyse(tmp_path / name, tmp_path / "c", Settings(crop=(300, 0, 448, 448)))


@pytest.mark.parametrize(("index", "reason"), [(0, "no_signal"), (35, "red_out")])
def test_one_unchanging_view_is_ungradable(index, reason, grader, tmp_path):
    report = grader.analyse(write_video(tmp_path / "still.mp4", [procedure()[index]] * 80), tmp_path / "out")
    assert (report.status, report.mes, report.remission, report.needs_reader) == ("ungradable", None, None, True)
    assert report.unreadable_s[reason] >= 7


def test_one_frozen_view_is_one_look_and_asks_for_a_reader(grader, tmp_path):
    report = grader.analyse(write_video(tmp_path / "still.mp4", [procedure()[60]] * 80), tmp_path / "out")
    assert report.mes is not None and report.needs_reader
    assert report.readable_s <= 4


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("missing.mp4", lambda path, video: None, "no such file"),
        ("empty.mp4", lambda path, video: path.touch(), "empty"),
        ("text.mp4", lambda path, video: path.write_text("not a video\n" * 100), "not a video"),
        ("no-index.mp4", lambda path, video: path.write_bytes(video.read_bytes()[:50000]), "without a usable index"),
        ("still.png", lambda path, video: cv2.imwrite(path, procedure()[20]), "grade_folder"),
        (
            "wide.mkv",
            lambda path, video: write_video(path, [np.zeros((64, 8200, 3), np.uint8)]),
            "above the limit of 8K",
        ),
        ("long.mkv", lambda path, video: write_video(path, procedure()[:2], times=[0, 90000]), "limit of 24 hours"),
        ("jpeg.dcm", lambda path, video: write_dicom(path, b"abcd", syntax=media.pydicom.uid.JPEGBaseline8Bit), "JPEG"),
    ],
)
def test_an_unusable_file_is_refused_and_leaves_nothing(name, write, cause, grader, video, tmp_path):
    write(tmp_path / name, video)
    with pytest.raises(GraderError, match=f"{name}.*{cause}"):
        grader.analyse(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_file_opens_no_other_file_and_no_connection(grader, tmp_path):
    write_video(tmp_path / "other.ts", procedure()[:20])
    with socket.create_server(("127.0.0.1", 0)) as server:
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        for name, text in {
            "script.mp4": "ffconcat version 1.0\nfile other.ts\n",
            "local.m3u8": playlist.format("other.ts"),
            "remote.m3u8": playlist.format(f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"),
        }.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(GraderError, match="not a video"):
                grader.analyse(tmp_path / name, tmp_path / "out")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_callbacks_error_reaches_the_caller(grader, video, tmp_path):
    with pytest.raises(ZeroDivisionError):
        grader.analyse(video, tmp_path, on_frame=lambda reading: 1 / 0)
