"""Open a source with FFmpeg, allowing it nothing but that source."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from streamer.errors import GraderError
from streamer.settings import Settings

from .devices import nvdec_fault, open_device
from .dicom import DicomVideo, is_dicom
from .limits import MAX_DURATION_S, check_size
from .nvdec import accelerator
from .source import Source
from .srt import receive_srt
from .stills import SUFFIXES as STILL_SUFFIXES

# Self-contained formats only. Playlists and scripts (hls, concat, dash, sdp, image2) name other files and hosts.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,h264,hevc,m4v,vc1,flv,asf,mxf,dv,ogg,nut,ivf,obu,yuv4mpegpipe,mjpeg,gif"
)
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}
# PyAV 18 fails on a tag that isn't UTF-8 unless it is told otherwise. PyAV 19 has no such argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


class LoginRefused(GraderError):
    """Trying again won't help, and a recorder may lock the account."""


@dataclass
class Opened:
    container: InputContainer
    stream: VideoStream
    interval_s: float | None = None  # between frames, where the wrapping knows better than the stream
    cut_short: bool = False
    silence_s: float | None = None  # of a device, which is read without blocking: how long it may give nothing


@contextmanager
def open_source(source: Source, settings: Settings) -> Iterator[Opened]:
    with ExitStack() as stack:
        dicom = None
        arguments: dict[str, Any] = {"hwaccel": accelerator()} if settings.nvdec else {}
        target: Any = source.address
        if source.kind in ("file", "replay"):
            path = _checked(Path(source.address))
            dicom = stack.enter_context(DicomVideo(path)) if is_dicom(path) else None
            target = dicom or f"file:{path}"  # the prefix keeps a colon in the name from naming a protocol
            options = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
        elif source.address.startswith("srt://"):
            target = stack.enter_context(receive_srt(source.address, settings.timeout_s))
            options = {"format_whitelist": "mpegts", **_QUICK_START}
        elif source.kind == "pipe":
            options = {"protocol_whitelist": "pipe", "format_whitelist": _FORMATS, **_QUICK_START}
        elif source.kind == "network":
            options = {
                "format_whitelist": f"rtsp,{_FORMATS}",
                "rtsp_transport": "tcp",
                "overrun_nonfatal": "1",
                **_QUICK_START,
            }
            arguments["timeout"] = (settings.timeout_s, settings.timeout_s)
        else:
            container = stack.enter_context(open_device(source, settings, **arguments))
            yield Opened(container, _video_stream(container, source), silence_s=settings.timeout_s)
            return
        try:
            container = stack.enter_context(av.open(target, "r", container_options=options, **_ANY_TAGS, **arguments))
        except (av.FFmpegError, ValueError, OSError) as error:
            kind = LoginRefused if isinstance(error, av.HTTPUnauthorizedError) else GraderError
            fault = settings.nvdec and nvdec_fault()
            cause = f"can't decode with --nvdec: {fault}" if fault else _cause(source, error)
            # Not chained: FFmpeg's error quotes the address, password included.
            raise kind(f"{_label(source)}: {cause}") from None
        stream = _video_stream(container, source)
        yield Opened(container, stream, dicom.interval_s, dicom.cut_short) if dicom else Opened(container, stream)


def _label(source: Source) -> str:
    return source.address if source.kind in ("file", "replay") else source.name


def _checked(path: Path) -> Path:
    if not path.exists():
        raise GraderError(f"{path}: no such file")
    if not path.is_file():
        raise GraderError(f"{path}: not a regular file; send a pipe to standard input, named as -")
    if path.stat().st_size == 0:
        raise GraderError(f"{path}: the file is empty")
    return path


def _cause(source: Source, error: Exception) -> str:
    detail = getattr(error, "strerror", None) or "this FFmpeg build has no such input format"
    if source.address.startswith("srt://"):
        return "no MPEG-TS video came; check the address, the mode and the passphrase"
    if source.kind == "network":
        return f"can't be opened ({'no answer in time' if isinstance(error, av.ExitError) else detail})"
    if source.kind != "pipe":
        if Path(source.address).suffix.lower() in STILL_SUFFIXES:
            return "not a video; grade stills with --images FOLDER"
        with open(source.address, "rb") as file:
            if file.read(8)[4:] == b"ftyp":
                return "an MP4 without a usable index; the recording was probably cut off before it was finished"
    return f"not a video in a supported format ({detail})"


def _video_stream(container: InputContainer, source: Source) -> VideoStream:
    """The largest moving picture: a cover or a preview is a video stream too."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise GraderError(f"{_label(source)}: it has no video stream")
    if not (streams := [stream for stream in streams if stream.codec_context is not None]):
        raise GraderError(f"{_label(source)}: there is no decoder for its video codec")
    stream = max(streams, key=lambda each: (each.frames != 1, each.codec_context.width * each.codec_context.height))
    if (codec := stream.codec_context).width:
        check_size(_label(source), codec.width, codec.height)
    if (declared_length_s(container, stream) or 0) > MAX_DURATION_S:
        raise GraderError(f"{_label(source)}: longer than the limit of {MAX_DURATION_S // 3600} hours")
    return stream


def declared_length_s(container: InputContainer, stream: VideoStream) -> float | None:
    """The length that the file's header promises. Other formats only estimate one."""
    kind = container.format.name.split(",")[0]
    if kind == "avi" and stream.frames and stream.time_base:  # FFmpeg scales its duration to what is left of the file
        return stream.frames * float(stream.time_base)
    if kind in ("mov", "matroska", "flv", "asf", "mxf") and container.duration:
        start = max(container.start_time or 0, 0) if kind != "mov" else 0  # the others count from 0, not from the start
        return max(container.duration - start, 0) / av.time_base
    return None
