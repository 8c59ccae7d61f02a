"""Decode on an NVIDIA GPU, and leave the frames there where torch can take them."""

import ctypes
import logging
import sys
from functools import cache

import av
from av.codec.hwaccel import HWAccel

from streamer.errors import describe
from streamer.machine import has_gpu

_MOST_STREAMS = 8  # an H100 has 7 decoders, and one stream keeps one of them busy
_BYTES_A_STREAM = 3 << 30  # a worker's CUDA context, model and frames, generously

log = logging.getLogger("streamer")


def accelerator() -> HWAccel:
    """To be opened in the calling thread. A codec that NVDEC lacks is decoded on the CPU."""
    if has_gpu() and _torch_can_share():
        return _in_torchs_context(allow_software_fallback=True)
    return HWAccel("cuda", allow_software_fallback=True)


def _in_torchs_context(allow_software_fallback: bool) -> HWAccel:
    """PyAV's default is the primary context, which FFmpeg refuses once torch has started it with other flags."""
    import torch

    torch.cuda.current_stream().synchronize()  # makes torch's context this thread's current one
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel("cuda", allow_software_fallback=allow_software_fallback, options=options, is_hw_owned=True)


@cache
def _torch_can_share() -> bool:
    try:
        if not hasattr(av.VideoFrame, "sw_format"):
            raise RuntimeError(f"PyAV {av.__version__} is too old")
        av.CodecContext.create("h264", "r", hwaccel=_in_torchs_context(allow_software_fallback=False))
    except Exception as error:  # a torch without CUDA raises AssertionError
        log.warning("NVDEC's frames are copied to the host, since torch can't take them: %s", describe(error))
        return False
    return True


def streams() -> int:
    """How many of an archive's workers the card can serve. Asks the driver, which spares importing torch."""
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    device, memory = ctypes.c_int(), ctypes.c_size_t()
    if driver.cuDeviceGet(ctypes.byref(device), 0) or driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device):
        return 2
    return min(max(memory.value // _BYTES_A_STREAM, 2), _MOST_STREAMS)
