"""`--doctor` and `--list-devices`: try each part, and name the fix for what doesn't work."""

import av

from streamer.errors import GraderError
from streamer.machine import NO_GPU, has_gpu
from streamer.model.backends import GPU_BACKENDS, fault_of, open_backend
from streamer.model.bundle import PROGRAM, Bundle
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
    print("  DeckLink and AJA cards come in through a pipe: see docs/guide.md")


def doctor(model: str) -> None:
    """It also builds what the GPU backends lack, for the bundle and for its gate, so that no job has to wait."""
    bundle = Bundle.load(model)
    print(f"Backends, for the bundle {bundle.name}")
    for name in (*GPU_BACKENDS, "onnx"):
        try:
            if name == "torch" and not has_gpu() and PROGRAM["fp32"] not in bundle.files:  # not worth an export
                raise GraderError(f"{NO_GPU}; on a CPU, `onnx` is the faster backend")
            backend, why = open_backend(bundle, name)
            _line(True, name, "; ".join([f"{backend.precision} on {backend.device}", *why.split("; ")[1:]]))
        except Exception as error:  # a library that is broken in any way is a finding
            _line(False, name, fault_of(error))
    if has_gpu() and not bundle.has_gate:
        gate, why = open_backend(Bundle.load())
        _line(gate.device != "CPU", "its gate", f"{gate.name} on {gate.device}: {why}")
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
