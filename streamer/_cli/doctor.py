"""`--doctor` and `--list-devices`: try each part, and name the fix for what doesn't work."""

import av

from streamer.errors import GraderError, describe
from streamer.model.backends import GPU_BACKENDS, open_backend
from streamer.model.bundle import Bundle
from streamer.sources.devices import capture_devices, nvdec_fault
from streamer.sources.source import NATIVE_DEVICE_FORMAT
from streamer.sources.srt import relay_fault


def _line(works: bool, name: str, detail: str) -> None:
    print(f"  {'ok' if works else 'no':3} {name:14} {detail}".rstrip())


def list_devices() -> None:
    print(f"Capture devices ({NATIVE_DEVICE_FORMAT})")
    for source, description in (devices := capture_devices()):
        _line(True, source, description)
    if not devices:
        _line(False, "none found", "plug in a card and check that this user may open it (on Linux, the `video` group)")
    print("  DeckLink and AJA cards come in through a pipe: see docs/live.md")


def doctor(model: str) -> None:
    bundle = Bundle.load(model)
    print(f"Backends, for the bundle {bundle.name}")
    for name in (*GPU_BACKENDS, "onnx"):
        try:
            backend, _ = open_backend(bundle, name)
            _line(True, name, f"{backend.precision} on {backend.device}")
        except (GraderError, ImportError, RuntimeError) as error:
            _line(False, name, describe(error))
    print(f"Decoders (PyAV {av.__version__})")
    for codec in ("h264", "hevc", "mpeg2video", "mjpeg", "vp9", "prores"):
        present = codec in av.codecs_available
        _line(
            present,
            codec,
            "" if present else "install PyAV's own wheel: pip install --force-reinstall --only-binary av av",
        )
    fault = nvdec_fault()
    _line(fault is None, "nvdec", f"{fault}; it needs NVIDIA's driver with its video libraries" if fault else "")
    _line(relay_fault() is None, "srt", relay_fault() or "")
    list_devices()
