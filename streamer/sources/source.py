"""What a SOURCE argument names."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from streamer.errors import GraderError
from streamer.pixels import Pixels
from streamer.settings import Settings

from .srt import relay_fault

SCHEMES = ("rtsp", "rtsps", "srt", "udp")
DEVICE_FORMATS = ("v4l2", "dshow", "avfoundation", "lavfi")
NATIVE_DEVICE_FORMAT = {"win32": "dshow", "darwin": "avfoundation"}.get(sys.platform, "v4l2")


@dataclass(frozen=True, repr=False)  # no repr: the address may hold a password
class Source:
    kind: Literal["file", "replay", "pipe", "network", "device", "frames"]
    address: str
    name: str  # safe to show and to store
    device_format: str | None = None
    frames: Iterable[Pixels] = ()

    @classmethod
    def parse(cls, source: str | Path | Iterable[Pixels], settings: Settings) -> "Source":
        if not isinstance(source, str | Path):
            return cls("frames", "camera", "camera", frames=source)
        text = str(source)
        prefix, colon, rest = text.partition(":")
        if text in ("-", "/dev/stdin"):
            return cls("pipe", "pipe:0", "standard input")
        if re.match(r"[A-Za-z][\w+.-]+://", text):
            if prefix.lower() not in SCHEMES:
                raise GraderError(f"{redact(text)}: a stream must be one of {', '.join(SCHEMES)}")
            if prefix.lower() == "srt" and (fault := relay_fault()):
                raise GraderError(f"{redact(text)}: {fault}")
            return cls("network", f"{prefix.lower()}:{rest}", redact(text))
        if re.match(r"/dev/(video\d|v4l/)", text):
            return cls("device", text, text, "v4l2")
        if colon and prefix in DEVICE_FORMATS and isinstance(source, str) and not _exists(text):
            address = f"video={rest}" if prefix == "dshow" and not rest.startswith("video=") else rest
            return cls("device", address, text, prefix)
        return cls("replay" if settings.replay else "file", text, Path(text).name or text)

    @classmethod
    def file(cls, path: Path) -> "Source":
        """A recording, whatever its name looks like."""
        return cls("file", str(path), path.name)

    @property
    def reconnects(self) -> bool:
        return self.kind == "network" or (self.kind == "device" and self.device_format != "lavfi")


def _exists(text: str) -> bool:
    try:
        return Path(text).exists()
    except OSError:  # too long for a file name
        return False


def redact(url: str) -> str:
    """A stream's address without user, password or query, even where those hold unescaped punctuation."""
    scheme, _, rest = url.partition("://")
    secret, _, public = rest.rpartition("@")
    if "=" in secret:  # that @ may be inside a query's passphrase, so what follows it is no host
        return f"{scheme}://(hidden)"
    return f"{scheme}://{re.split(r'[?#;&=]', public)[0]}"
