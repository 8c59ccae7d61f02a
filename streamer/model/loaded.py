"""A bundle together with the backend that runs it."""

from pathlib import Path
from typing import Any

from .backends import open_backend
from .bundle import Bundle


class Model:
    def __init__(self, bundle: str | Path = "default", backend: str = "auto", threads: int | None = None) -> None:
        self.bundle = Bundle.load(bundle)
        self.backend, self.why = open_backend(self.bundle, backend, threads)

    def summary(self) -> dict[str, Any]:
        """What a report says of the model."""
        return {
            "name": self.bundle.name,
            "architecture": self.bundle.architecture["name"],
            "id": self.bundle.identity(),
            "trained_on": self.bundle.training.get("data", ""),
            "note": self.bundle.training.get("note", ""),
            "caution": self.bundle.training.get("caution", ""),
            "backend": self.backend.name,
            "precision": self.backend.precision,
            "device": self.backend.device,
            "why": self.why,
        }
