"""`python -m export BUNDLE --to TARGET`, and `python -m export bench`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from streamer.errors import exit_status, needs
from streamer.model.bundle import DEFAULT, Bundle

TARGETS = ("onnx", "tensorrt", "tensorrt-rtx", "torch-tensorrt", "torch")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["bench"]:
        return exit_status(lambda: _bench(words[1:]))
    parser = argparse.ArgumentParser(
        prog="python -m export", description="Compile a bundle. To time models: python -m export bench."
    )
    parser.add_argument("bundle", metavar="BUNDLE", help="a bundle's folder, or `default`")
    parser.add_argument("--to", choices=TARGETS, required=True)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="export a copy (default: in place; `default` goes to ./default-bundle)"
    )
    parser.add_argument(
        "--frames",
        type=Path,
        default=os.environ.get("UC_GRADER_FRAMES"),
        metavar="PATH",
        help="real frames to calibrate and check on: a folder of stills or a video (default: $UC_GRADER_FRAMES)",
    )
    parser.add_argument("--max-frames", type=int, default=600, metavar="N")
    return exit_status(lambda: _export(parser.parse_args(words)))


def _bench(words: list[str]) -> None:
    with needs("export"):
        from . import bench
    bench.main(words)


def _export(arguments: argparse.Namespace) -> None:
    bundle = Bundle.load(arguments.bundle)
    with needs("export"):
        from . import targets
        from .frames import frames_in

        real = (
            frames_in(arguments.frames, bundle.preparation, max(arguments.max_frames, 1)) if arguments.frames else None
        )
        if out := arguments.out or (Path("default-bundle") if bundle.folder == DEFAULT else None):
            bundle = bundle.copy_to(out)
        if arguments.to == "onnx":
            targets.export_onnx(bundle, real)
        elif arguments.to.startswith("tensorrt"):
            targets.export_engine(bundle, real, arguments.to)
        else:
            targets.export_torch(bundle, real, compiled=arguments.to == "torch-tensorrt")
    print(f"Use it with: python -m streamer VIDEO --model {bundle.folder}")


if __name__ == "__main__":
    sys.exit(main())
