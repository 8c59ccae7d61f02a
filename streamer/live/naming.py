"""A live source as people write it, with or without a name in front."""

import os
import re

from streamer.errors import GraderError
from streamer.settings import Settings
from streamer.sources.source import DEVICE_FORMATS, Source


def named_source(text: str) -> tuple[str, str]:
    """The name and the address in `[NAME=]SOURCE`. The name is safe to show, and no error quotes the address."""
    if stream := re.search(r"[A-Za-z][A-Za-z0-9+.-]+://", text):
        name, address = text[: stream.start()].strip(), text[stream.start() :].strip()
        if name and not name.endswith("="):
            raise GraderError("write a stream as NAME=rtsp://... or as its address alone")
        name = name.removesuffix("=")
    elif "=" not in text or text.partition(":")[0] in DEVICE_FORMATS or os.path.exists(text):
        name, address = "", text
    else:
        name, address = (part.strip() for part in text.split("=", 1))
    source = Source.parse(address, Settings())
    if source.kind == "file":
        if not os.path.isfile(address):  # it may be a mistyped stream, password and all
            raise GraderError("it is no stream's address, no capture card and no file")
        address = os.path.abspath(address)
    return " ".join(name.split()) or source.name, address
