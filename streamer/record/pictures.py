"""`pictures.jsonl`: one cropped picture a second with its heat maps, so that evidence needs no video."""

import base64
import json
import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from streamer.pixels import Box, Pixels

PICTURES = "pictures.jsonl"
PICTURE_SIDE = 400


def to_jpeg(picture: Pixels, quality: int = 80) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ].tobytes()


def data_url(picture: Pixels) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(to_jpeg(picture, 85)).decode()}"


def format_picture(time_s: float, picture: Pixels, heat: np.ndarray, seen: Box) -> str:
    blobs = {"heat": heat.astype("<f2").tobytes(), "jpeg": to_jpeg(picture)}
    encoded = {key: base64.b64encode(blob).decode() for key, blob in blobs.items()}
    return json.dumps({"time_s": round(time_s, 3), "seen": seen, "heat_shape": heat.shape, **encoded}) + "\n"


def with_heat(picture: Pixels, heat: np.ndarray, grade: int, seen: Box) -> Pixels:
    """Light up where the evidence for `grade` over the other grades lies. `seen` is the part that the model saw."""
    evidence = np.maximum(heat[grade] - np.delete(heat, grade, 0).mean(0), 0).astype(np.float32)
    shown = (cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) * 0.45).astype(np.uint8)
    inside = seen.cut(shown)
    scaled = cv2.resize(evidence / max(evidence.max(), 1e-9), inside.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    colours = cv2.applyColorMap((255 * scaled.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    inside[:] = cv2.addWeighted(inside, 1.1, colours, 0.6, 0)
    return shown


@dataclass(frozen=True)
class Kept:
    time_s: float
    jpeg: bytes
    heat: np.ndarray
    seen: Box

    def picture(self) -> Pixels:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))


class Pictures:
    """An index of the file's whole lines; a picture is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / PICTURES
        self._offsets: dict[float, int] = {}
        if self._path.exists():
            with self._path.open("rb") as file:
                for line in file:
                    if (
                        line.endswith(b'"}\n')
                        and b"\0" not in line
                        and (time := re.match(rb'{"time_s": ([\d.]+)', line))
                    ):
                        self._offsets[float(time[1])] = file.tell() - len(line)
        self.times = np.array(list(self._offsets))

    def nearest(self, time_s: float) -> Kept:
        with self._path.open("rb") as file:
            file.seek(self._offsets[self.times[np.abs(self.times - time_s).argmin()]])
            fields = json.loads(file.readline())
        heat = np.frombuffer(base64.b64decode(fields["heat"]), "<f2").reshape(fields["heat_shape"])
        return Kept(fields["time_s"], base64.b64decode(fields["jpeg"]), heat.astype(np.float32), Box(*fields["seen"]))
