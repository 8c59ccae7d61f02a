"""HTML and messages for the page. Every text passes through templates that escape it."""

import logging
import re
from pathlib import Path
from typing import Any

from streamer import GraderError, templates

TEMPLATES = templates(Path(__file__).with_name("templates"))
_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:)?[/\\]+(?:(?:(?!: )[^/\\\n])+[/\\])*(?=\S)""")
# What the streamer's advice for programs and commands is here.
_ADVICE = {
    "grade stills with Grader.grade_folder": "grade a picture in the Still tab",
    ", or choose another `out`": "",
    "; streamer.rescore makes a report of what was logged": "",
}

log = logging.getLogger("demo")


def view(macro: str, **context: Any) -> str:
    """One macro of `views.html`."""
    return str(getattr(TEMPLATES.get_template("views.html").module, macro)(**context))


def public(text: str, blind: bool = False) -> str:
    """With files by their names alone: the server's folders are nothing to a visitor. Blind, without those too."""
    if blind and _FOLDERS.search(text):
        log.warning("%s", text)
        return "A file of this case can't be used. The app's console names it."
    for advice, here in _ADVICE.items():
        text = text.replace(advice, here)
    return _FOLDERS.sub("", text)


def problem(error: BaseException, blind: bool = False) -> str:
    if isinstance(error, OSError):
        return public(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error), blind)
    if isinstance(error, GraderError):
        return public(str(error), blind)
    log.error("unexpected error", exc_info=error)
    return "An unexpected error. The app's console has the details."
