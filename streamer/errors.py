"""The errors that a user can act on, and how the commands show them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class GraderError(Exception):
    """A wrong call or an unusable input. The message is one line that names the cause."""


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
        print(f"error: {describe(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
