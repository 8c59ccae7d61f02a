"""`python -m export.companion BUNDLE PRECISION FOLDER`: what the streamer runs for a bundle that has no program.

It writes a bundle with nothing but that program and its probe. The source is only read.
"""

import sys
from dataclasses import replace
from pathlib import Path

from streamer.errors import exit_status, needs
from streamer.files import sha256, write_bytes
from streamer.model.bundle import PROBE, PROGRAM, Bundle


def export_companion(bundle: Bundle, precision: str, folder: Path) -> None:
    """The manifest comes last, so a killed export leaves no bundle. The backend runs the probe before it grades."""
    with needs("export"):
        from .deploy import Deployed
        from .graphs import save_program, to_program
        from .parity import probe_of

    model = Deployed(bundle)
    folder.mkdir(parents=True, exist_ok=True)
    # The bundle's own probe also shows whether today's code still reads its weights as they were meant.
    probe = bundle.path(PROBE).read_bytes() if PROBE in bundle.files else probe_of(model.run, bundle.preparation)
    write_bytes(folder / PROBE, probe)
    save_program(to_program(model.optimised(half=precision == "fp16")), folder / PROGRAM[precision])
    files = {name: sha256(folder / name) for name in (PROBE, PROGRAM[precision])}
    replace(bundle, folder=folder, files=files, checks={}).save()


if __name__ == "__main__":
    source, precision, target = sys.argv[1:]
    sys.exit(exit_status(lambda: export_companion(Bundle.load(source), precision, Path(target))))
