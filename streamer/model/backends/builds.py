"""What the GPU backends build for themselves: where it is kept, and whether a job is long enough to wait for it."""

import hashlib
import logging
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from streamer.errors import GraderError

log = logging.getLogger("streamer")


def cache_folder() -> Path:
    try:
        from platformdirs import user_cache_path
    except ImportError:  # the backends also run from a checkout that has only torch
        (folder := Path.home() / ".cache" / "uc-grader").mkdir(parents=True, exist_ok=True)
        return folder
    return user_cache_path("uc-grader", ensure_exists=True)


def inductor_cache() -> Path:
    """Call it before torch is imported: left to itself, Inductor keeps its work among the temporary files."""
    return Path(os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache_folder() / "inductor")))


def digest(*key: object) -> str:
    """For a name that holds all that a build depends on, so that a stale one is never found."""
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Build:
    what: str
    seconds: float  # a rough guess, for a large model


@dataclass
class Patience:
    """How long a job will wait for builds: as long as the CPU would need for the whole job."""

    left_s: float = math.inf
    wanted_s: float = math.inf  # the shortest build that was put off

    def check(self, build: Build) -> None:
        if build.seconds > self.left_s:
            self.wanted_s = min(self.wanted_s, build.seconds)
            raise GraderError(f"building {build.what} is left to a longer job, or to --doctor")

    def spend(self, build: Build) -> None:
        self.check(build)
        self.left_s -= build.seconds
        log.warning("Building %s, which may take %.0f s...", build.what, build.seconds)

    def once(self, build: Build, path: Path, make: Callable[[], object]) -> None:
        """Have `make` write `path`, unless it is there. Of an archive's workers, one builds and the others wait."""
        from filelock import FileLock

        if not path.exists():
            self.check(build)
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                if not path.exists():
                    self.spend(build)
                    make()
