"""What this machine has to compute with."""

import ctypes
import os
import sys

NO_GPU = "no NVIDIA GPU with a driver was found"


def has_gpu() -> bool:
    """Asks the driver itself, because importing torch to ask takes seconds."""
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
