"""`python -m demo`."""

import argparse
import os
import re
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from streamer.errors import GraderError, exit_status, needs
from streamer.model.backends import NAMES


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m demo", description="The grader in a browser. For research use only."
    )
    parser.add_argument("--port", type=int, default=7860)
    parser.add_argument("--host", default="127.0.0.1", help="the app has no login, so think before leaving loopback")
    parser.add_argument(
        "--model", action="append", default=[], metavar="BUNDLE", help="offer this bundle too; repeatable"
    )
    parser.add_argument("--backend", default="auto", choices=NAMES)
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        metavar="[NAME=]SOURCE",
        help="offer this card, stream or replayed file live; repeatable",
    )
    parser.add_argument(
        "--results", type=Path, metavar="DIR", help="offer the runs below this folder for review, to every visitor"
    )
    parser.add_argument("--max-upload-mb", type=int, default=4000, metavar="MB")
    return exit_status(lambda: _serve(parser.parse_args(argv)))


def _serve(arguments: argparse.Namespace) -> None:
    if arguments.results and not arguments.results.is_dir():
        raise GraderError(f"{arguments.results}: no such folder")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that uploads are removed then too
    with tempfile.TemporaryDirectory(prefix="uc-grader-", ignore_cleanup_errors=True) as scratch:
        # Read when Gradio loads.
        os.environ.update(
            GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1", GRADIO_TEMP_DIR=f"{scratch}/served"
        )
        with needs("demo"):
            from .app import launch
            from .visits import Offer
        named = [re.fullmatch(r"(?:([\w -]+)=)?(.*)", source, re.DOTALL) for source in arguments.source]
        sources = [(match[1], match[2]) for match in named if match]
        offer = Offer(
            Path(scratch),
            [*arguments.model, "default"],
            arguments.backend,
            sources,
            arguments.results,
            arguments.max_upload_mb,
        )
        with closing(offer):
            launch(offer, arguments.host, arguments.port)


if __name__ == "__main__":
    sys.exit(main())
