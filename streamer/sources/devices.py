"""What this machine can capture from and decode with."""

import av
from av.codec.hwaccel import HWAccel

from streamer.model.backends import NO_GPU, has_gpu

from .source import NATIVE_DEVICE_FORMAT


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
