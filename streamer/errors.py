"""The errors that a user can act on, and how the commands show them."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# What a message's advice for the command line is in a program.
_ARGUMENTS = {
    "another --out": "another `out`",
    "add --overwrite": "use Settings(overwrite=True)",
    "--replay": "Settings(replay=True)",
    "--nvdec": "Settings(nvdec=True)",
    "--input-rate": "Settings(input_rate=...)",
    "--images FOLDER": "Grader.grade_folder",
    "--rescore": "streamer.rescore",
    "--backend onnx": 'backend="onnx"',
}


class GraderError(Exception):
    """A wrong call or an unusable input. The message is one line that names the cause."""

    for_command_line: str | None = None  # the message with options, where it has been put in terms of arguments


class DiskError(GraderError):
    """Results can't be written, so no other recording would fare better."""


def naming_arguments(function: Callable[P, R]) -> Callable[P, R]:
    """For the public API, whose errors name its arguments and not the command's options."""

    @wraps(function)
    def wrapped(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return function(*arguments, **keywords)
        except GraderError as error:
            error.for_command_line = error.for_command_line or str(error)
            error.args = (re.sub("|".join(_ARGUMENTS), lambda option: _ARGUMENTS[option[0]], str(error)),)
            raise

    return wrapped


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a missing optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise GraderError(
            f"{error.name} is not installed; in the project's folder run: pip install '.[{extra}]'"
        ) from error


def describe(error: BaseException) -> str:
    """One line, without the errno prefix."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).split()) or type(error).__name__


def exit_status(command: Callable[[], object]) -> int:
    """Run a command: 0 when it ends, 2 with one line for a user's error, 130 for Ctrl-C."""
    try:
        command()
    except (GraderError, OSError) as error:
        print(f"error: {getattr(error, 'for_command_line', None) or describe(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
