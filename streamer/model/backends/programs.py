"""Find a bundle's torch program, or have one exported into the cache. Nothing here imports torch."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import streamer
from streamer.errors import GraderError
from streamer.model.bundle import MANIFEST, PROGRAM, Bundle

from .builds import Build, Patience, cache_folder, digest

EXPORT = Build("the model's torch program", 30)


def stored_program(bundle: Bundle, precision: str) -> Bundle | None:
    """The bundle that holds the program and its probe: this one, or its companion in the cache."""
    if PROGRAM[precision] in bundle.files:
        return bundle
    folder = _companion(bundle, precision)
    try:
        companion = Bundle.load(folder)
        for name in companion.files:
            companion.path(name)
    except GraderError:  # absent or damaged
        return None
    return companion


def program_of(bundle: Bundle, precision: str, patience: Patience) -> Bundle:
    if stored := stored_program(bundle, precision):
        return stored
    folder = _companion(bundle, precision)
    if (folder / MANIFEST).exists() and not stored_program(bundle, precision):  # not another worker's, just finished
        (folder / MANIFEST).unlink(missing_ok=True)
    patience.once(EXPORT, folder / MANIFEST, lambda: _export(bundle, precision, folder))
    return Bundle.load(folder)


def _companion(bundle: Bundle, precision: str) -> Path:
    key = digest(bundle.identity(), bundle.architecture, version("torch"), streamer.__version__)
    return cache_folder() / f"program-{precision}-{key}"


def _export(bundle: Bundle, precision: str, folder: Path) -> None:
    """In a process of its own, so that the streamer imports no training code. `-P` keeps the working folder out."""
    paths = [str(Path(streamer.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-P", "-m", "export.companion", str(bundle.folder.absolute()), precision, str(folder)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        stdin=subprocess.DEVNULL,  # it may be the video
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].removeprefix("error: ") or f"exit status {done.returncode}"
        raise GraderError(f"{bundle.name} could not be exported to a torch program: {cause[:300]}")
