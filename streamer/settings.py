"""How a source is read and judged."""

import math
import re
from dataclasses import dataclass

from .errors import GraderError
from .procedure.examinations import SPLIT_S
from .procedure.rule import Rule


@dataclass(frozen=True, kw_only=True)
class Settings:
    fps: float | None = 5.0  # frames analysed per second; None for all
    crop: tuple[int, int, int, int] | None = None  # x, y, width, height in the upright frame; None finds the picture
    rule: Rule | None = None  # changes to the bundle's
    pictures: bool = True  # keep one cropped picture a second, for evidence and review
    overwrite: bool = False
    nvdec: bool = False  # decode on an NVIDIA GPU, which doesn't tell of damage within a picture
    split_s: float = SPLIT_S  # this long outside the body or without signal ends an examination
    input_rate: float | None = None  # frames a second of a capture card, or of arrays
    # Recordings only.
    start_s: float = 0.0  # grade from here
    end_s: float | None = None  # and up to here
    # Live sources only.
    replay: bool = False  # play a file at its own pace, as if live
    record: bool = False
    duration_s: float | None = None  # stop after this long
    timeout_s: float = 5.0  # a source that is silent this long is reconnected
    input_format: str | None = None  # a capture card's, such as mjpeg
    input_size: str | None = None  # 1920x1080

    def __post_init__(self) -> None:
        for name in ("fps", "split_s", "duration_s", "timeout_s", "input_rate", "end_s"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise GraderError(f"{name} must be a positive number, not {value}")
        if not 0 <= self.start_s < (self.end_s or math.inf):
            raise GraderError(f"start_s must be from 0 and before end_s, not {self.start_s}")
        if self.crop is not None and (len(self.crop) != 4 or min(self.crop) < 0 or min(self.crop[2:]) < 32):
            raise GraderError(f"crop must be x, y, width, height, at least 32 pixels a side, not {self.crop}")
        if self.input_size is not None and not re.fullmatch(r"\d+x\d+", self.input_size):
            raise GraderError(f"input_size must look like 1920x1080, not {self.input_size!r}")
