"""One procedure's recording: a file, its parts one after the other, or arrays. It gives the frames to analyse."""

import hashlib
import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from streamer.errors import GraderError
from streamer.settings import Settings
from streamer.states import READABLE

from .arrays import ArrayDecoder
from .clock import Sampler
from .container import open_source
from .decoder import Decoded, Decoder, problems_of
from .dicom_pictures import DicomFrames, dicom_kind
from .source import Source


class Recording:
    """Entering opens every part, so that a wrong name shows before anything is graded."""

    def __init__(self, parts: Sequence[Path], settings: Settings, arrays: Iterable[Any] | None = None) -> None:
        self.parts, self._settings, self._arrays = list(parts), settings, arrays
        self.name = " + ".join(part.name for part in parts) or "frames"
        self.label = str(parts[0]) if parts else self.name  # for messages
        self._sampler, self._stack = Sampler(settings.fps), ExitStack()
        self._decoders: list[Decoder | DicomFrames | ArrayDecoder] = []
        self._offset_s, self._until_s = 0.0, settings.end_s or math.inf
        self._problems: list[str] = []
        self.missing_end: str | None = None  # why a part stops early, if one does
        self._closed = threading.Event()
        self._hash: Future[str | None] | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._decoders = [self._open(part, stack) for part in self.parts]
            if self._arrays is not None:
                if not self._settings.input_rate:
                    raise GraderError("arrays have no times: give their rate, as in Settings(input_rate=25)")
                self._decoders = [ArrayDecoder(self._arrays, self._settings.input_rate, self._wanted)]
            self._hasher = stack.enter_context(ThreadPoolExecutor(1, "hash"))
            stack.callback(self._closed.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def length_s(self) -> float | None:
        """For showing progress."""
        lengths = [decoder.length_s for decoder in self._decoders]
        return min(sum(filter(None, lengths)), self._until_s) if all(lengths) else None

    @property
    def decoded(self) -> int:
        """Its frames so far, including those that were passed over without decoding."""
        return sum(decoder.decoded for decoder in self._decoders)

    def __iter__(self) -> Iterator[Decoded]:
        start_s, given = self._settings.start_s, False
        for number, decoder in enumerate(self._decoders):
            label = str(self.parts[number]) if self.parts else self.label
            if isinstance(decoder, Decoder):
                decoder.seek_to_s = start_s - self._offset_s
            for own_s, frame in decoder:
                if (time_s := self._offset_s + own_s) >= self._until_s - 1e-6:
                    self._offset_s = self._until_s
                    self._note_problems(number, None)
                    return
                if time_s >= start_s - 1e-6 and self._sampler.takes(time_s):
                    if not given and round(time_s, 3) and start_s:
                        yield Decoded(0.0, None, "excluded")
                    given = True
                    pixels, state = (None, "damaged") if frame.is_corrupt else (frame, READABLE)
                    yield Decoded(time_s, pixels, state, decoder.pixel_aspect)
            if not decoder.decoded:
                raise GraderError(
                    f"{label}: none of its frames can be decoded" if self.parts else "there are no frames"
                )
            self._offset_s += decoder.end_s
            self._note_problems(number, decoder.missing_end())
        if not given:
            raise GraderError(f"{self.label}: it ends at {self._offset_s:.1f} s, before the start at {start_s:g} s")

    def start_hashing(self) -> None:
        self._hash = self._hasher.submit(self._sha256) if self.parts else None

    def outcome(self, interrupted: bool) -> dict[str, Any]:
        """What a run's metadata says of the recording, once its frames are read or that was given up."""
        if interrupted:
            self._closed.set()
        return {
            "source_sha256": self._hash and self._hash.result(),
            "source_paths": [os.path.abspath(part) for part in self.parts],
            "decoded": self.decoded,
            "damaged": sum(decoder.damaged for decoder in self._decoders),
            "end_s": 0.0 if interrupted else min(self._offset_s, self._until_s),
            "problems": ["interrupted"] if interrupted else self._problems,
        }

    def _open(self, part: Path, stack: ExitStack) -> Decoder | DicomFrames:
        if dicom_kind(part) == "frames":
            return DicomFrames(part, self._settings.input_rate, self._wanted)
        opened = stack.enter_context(open_source(Source.file(part), self._settings))
        return Decoder(opened, wanted=self._wanted if self._settings.fps else None)

    def _wanted(self, before_s: float, time_s: float) -> bool:
        """Whether a frame of the current part will be analysed."""
        before_s, time_s, start_s = self._offset_s + before_s, self._offset_s + time_s, self._settings.start_s - 1e-6
        return time_s >= start_s and (before_s < start_s or self._sampler.slot(time_s) > self._sampler.slot(before_s))

    def _note_problems(self, number: int, missing_end: str | None) -> None:
        self.missing_end = self.missing_end or missing_end
        where = f"{self.parts[number].name}: " if len(self.parts) > 1 else ""
        self._problems += [where + problem for problem in problems_of(self._decoders[number].damaged, missing_end)]

    def _sha256(self) -> str | None:
        digest = hashlib.sha256()
        for part in self.parts:
            with part.open("rb") as file:
                while block := file.read(1 << 20):
                    if self._closed.is_set():
                        return None
                    digest.update(block)
        return digest.hexdigest()
