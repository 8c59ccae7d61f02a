"""`run.json`: what the frame log's rows can't say. Every report is a function of the two."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamer import migrations
from streamer.errors import GraderError
from streamer.files import read_json
from streamer.procedure.examinations import SPLIT_S
from streamer.procedure.rule import FittedRule

METADATA = "run.json"
FORMAT_VERSION = 2


@dataclass
class RunMetadata:
    format_version: int = FORMAT_VERSION
    source: str = "unknown"
    source_sha256: str | None = None  # of a recording, or of its parts one after the other
    source_paths: list[str] = field(default_factory=list)  # where it lay, for a review to play it
    started: str = ""
    synthetic: bool = False
    live: bool = False
    model: dict[str, Any] = field(default_factory=dict)
    fps: float | None = None
    crop: list[int] | None = None
    split_s: float = SPLIT_S
    rule: dict[str, Any] = field(default_factory=dict)
    rescored_rule: dict[str, Any] | None = None  # replaces `rule`, under which the rows were smoothed
    finished: bool = False
    end_s: float = 0.0
    decoded: int = 0
    dropped: int = 0
    damaged: int = 0
    unfamiliar: int = 0  # readable frames
    unfamiliar_stretches: list[list[float]] = field(default_factory=list)
    dual_view_frames: int = 0  # readable frames beside a second moving picture
    dual_view_crops: list[str] = field(default_factory=list)  # the last one's crop, and that picture's
    view_starts: list[float] = field(default_factory=list)  # when the scope moved on to each new view
    problems: list[str] = field(default_factory=list)
    performance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "RunMetadata":
        path = folder / METADATA
        try:
            fields = migrations.run_metadata(read_json(path) if path.exists() else {})
            if fields["format_version"] != FORMAT_VERSION:
                raise GraderError(f"{path}: format {fields['format_version']} is from a later release")
            metadata = cls(**fields)
            metadata.fitted_rule()
        except (AttributeError, TypeError, ValueError) as error:
            raise GraderError(f"{path}: not a run's record, or from a later release ({error})") from error
        return metadata

    def fitted_rule(self) -> FittedRule:
        return FittedRule(**self.rescored_rule or self.rule)
