"""`python -m demo`."""

import argparse
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_data_path

from streamer import GraderError, named_source

from .config import AppConfig


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m demo", description="The grader in a browser. For research use only."
    )
    add = parser.add_argument
    add("--port", type=int, default=7860)
    add("--host", default="127.0.0.1", help="the app has no login, so think before leaving loopback")
    add("--model", action="append", default=[], metavar="BUNDLE", help="offer this bundle first; repeatable")
    add("--backend", default="auto", help="as for python -m streamer")
    add(
        "--source",
        action="append",
        default=[],
        metavar="[NAME=]SOURCE",
        help="grade this card, stream or replayed file from launch; repeatable",
    )
    add(
        "--results",
        type=Path,
        metavar="DIR",
        help="keep procedures here, and offer the runs below it for review (default: in the user's data folder)",
    )
    add("--blind", action="store_true", help="only review, with names and others' grades hidden until a reader saves")
    add("--max-upload-mb", type=int, default=4000, metavar="MB")
    return parser


def config_of(arguments: argparse.Namespace) -> AppConfig:
    if arguments.blind and (arguments.source or not arguments.results):
        raise GraderError("--blind needs --results DIR, and takes no --source")
    if arguments.results and not arguments.results.is_dir() and (arguments.blind or arguments.results.exists()):
        raise GraderError(f"{arguments.results}: no such folder")
    if arguments.max_upload_mb < 1:
        raise GraderError("--max-upload-mb must be at least 1")
    sources = []
    for number, text in enumerate(arguments.source, 1):
        try:
            sources.append(named_source(text))
        except GraderError as error:
            raise GraderError(f"--source number {number}: {error}") from None
    return AppConfig(
        results=(arguments.results or user_data_path("uc-grader", appauthor=False) / "results").resolve(),
        models=[*arguments.model, "default"],
        backend=arguments.backend,
        sources=sources,
        blind=arguments.blind,
        max_upload_mb=arguments.max_upload_mb,
        host=arguments.host,
        port=arguments.port,
    )


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    try:
        config = config_of(parser().parse_args(argv))
        for name in ("SIGTERM", "SIGHUP"):  # as after Ctrl-C, open procedures get their reports; nohup ignores SIGHUP
            if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.default_int_handler)
        with tempfile.TemporaryDirectory(prefix="uc-grader-") as uploads:
            # Gradio reads these on import.
            os.environ.update(GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1", GRADIO_TEMP_DIR=uploads)
            try:
                from .server import serve
            except ModuleNotFoundError as error:
                raise GraderError(
                    f"{error.name} is not installed; in the project's folder run: pip install '.[demo]'"
                ) from error
            serve(config)
    except (GraderError, OSError) as error:
        print(f"error: {getattr(error, 'for_command_line', None) or error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
