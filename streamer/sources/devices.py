"""What this machine can capture from and decode with."""

import logging
import re
import threading
from contextlib import suppress
from typing import Any

import av
import av.logging
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamer.errors import GraderError
from streamer.machine import NO_GPU, has_gpu
from streamer.settings import Settings

from .source import NATIVE_DEVICE_FORMAT, Source

_FORMAT_OPTION = {"v4l2": "input_format", "dshow": "pixel_format", "avfoundation": "pixel_format"}
# What makes FFmpeg log a device's modes. AVFoundation does so when it is asked for one that it lacks.
_LISTING = {"v4l2": {"list_formats": "all"}, "dshow": {"list_options": "true"}, "avfoundation": {"framerate": "999"}}
_NON_BLOCKING = "+4"  # without it, V4L2 and DirectShow ignore the timeout
_listing = threading.Lock()  # FFmpeg has one log level for the whole process

log = logging.getLogger("streamer")


def device_options(device_format: str | None, settings: Settings) -> dict[str, str]:
    if device_format not in _FORMAT_OPTION:
        return {}
    options = {
        _FORMAT_OPTION[device_format]: settings.input_format,
        "video_size": settings.input_size,
        "framerate": f"{settings.input_rate:g}" if settings.input_rate else None,
        "fflags": _NON_BLOCKING,
    }
    return {key: value for key, value in options.items() if value}


def open_device(source: Source, settings: Settings, **arguments: Any) -> InputContainer:
    options = device_options(source.device_format, settings)
    if source.device_format == "avfoundation" and not settings.input_rate:  # unless told, it insists on 29.97
        options |= _usual_rate(modes_of(source), settings.input_size)
    try:
        container = _open(source, options, settings.timeout_s, **arguments)
    except (av.FFmpegError, ValueError, OSError) as error:
        detail = "no answer in time" if isinstance(error, av.ExitError) else getattr(error, "strerror", None)
        fault = f"{source.name}: can't be opened ({detail or 'this FFmpeg build has no such input format'})"
        raise GraderError(fault + _offer(source)) from None
    codecs = (stream.codec_context for stream in container.streams.video)
    size = next((f"{codec.width}x{codec.height}" for codec in codecs if codec), None)
    if source.device_format == "v4l2" and settings.input_size not in (None, size):  # it takes another size unasked
        log.warning("%s: it gives %s, not %s%s", source.name, size, settings.input_size, _offer(source))
    return container


def modes_of(source: Source) -> list[str]:
    """The sizes, rates and formats that a device offers, in FFmpeg's words."""
    if source.device_format not in _LISTING:
        return []
    with _listing, av.logging.Capture() as lines:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            with suppress(av.FFmpegError, ValueError, OSError):
                _open(source, _LISTING[source.device_format], 2).close()
        finally:
            av.logging.set_level(level)
    text = "".join(message for _, _, message in lines)
    modes = (" ".join(line.split()) for line in text.splitlines() if re.search(r"\d+x\d+|\{\d+-\d+", line))
    return list(dict.fromkeys(mode for mode in modes if "not supported" not in mode))


def _usual_rate(modes: list[str], size: str | None) -> dict[str, str]:
    """Of modes such as `1920x1080@[30.000030 60.000000]fps`, the highest rate that is nearest to 30."""
    rates = [found[1] for mode in modes if (found := re.match(rf"{size or '[0-9x]+'}@\[[\d.]+ ([\d.]+)]", mode))]
    return {"framerate": min(rates, key=lambda rate: abs(float(rate) - 30))} if rates else {}


def _offer(source: Source) -> str:
    return f"; it offers {'; '.join(modes)}" if (modes := modes_of(source)) else ""


def _open(source: Source, options: dict[str, str], timeout_s: float, **arguments: Any) -> InputContainer:
    return av.open(
        source.address,
        "r",
        source.device_format,
        container_options=options,
        timeout=(timeout_s, timeout_s),
        **arguments,
    )


def capture_devices() -> list[tuple[str, str]]:
    """Each video device as a SOURCE argument, with its description."""
    try:
        devices = av.enumerate_input_devices(NATIVE_DEVICE_FORMAT)
    except (av.FFmpegError, ValueError, OSError):  # FFmpeg reports "none" as an error
        return []
    return [
        (device.name if NATIVE_DEVICE_FORMAT == "v4l2" else f"{NATIVE_DEVICE_FORMAT}:{device.name}", device.description)
        for device in devices
        if not device.media_types or "video" in device.media_types
    ]


def nvdec_fault() -> str | None:
    if not has_gpu():
        return NO_GPU
    try:
        av.CodecContext.create("h264", "r", hwaccel=HWAccel("cuda", allow_software_fallback=False))
    except (av.FFmpegError, ValueError, RuntimeError, NotImplementedError) as error:
        return f"FFmpeg can't open the GPU's decoder ({error})"
    return None
