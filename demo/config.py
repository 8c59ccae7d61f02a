"""What the app was launched with."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class AppConfig:
    results: Path  # absolute
    models: list[str]  # the first grades the sources
    backend: str
    sources: list[tuple[str, str]] = field(repr=False)  # names and addresses, which may hold passwords
    blind: bool
    max_upload_mb: int
    host: str
    port: int
