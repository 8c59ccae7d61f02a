"""HTML for the app's panels. All of it passes through templates that escape; Gradio's own pop-ups don't."""

import re
from pathlib import Path
from typing import Any

import gradio as gr

from streamer.errors import describe
from streamer.reports.page import templates

HERE = Path(__file__).with_name("templates")


def view(name: str, **context: Any) -> str:
    """One macro of `views.html`."""
    macro = getattr(templates(HERE).get_template("views.html").module, name)
    return f'<div class="uc">{macro(**context)}</div>'


def problem(error: BaseException) -> str:
    """With files by their names alone: the server's folders are nothing to a visitor."""
    return view(
        "message", text=re.sub(r"^.*?uc-grader-\w+(?:[/\\]served)?[/\\]\w+[/\\]", "", describe(error)), bad=True
    )


def panel(elem_id: str, value: str = "") -> gr.HTML:
    """Its `select` event gives `start` and `end`: a click on a frame or the timeline, or a drag along that."""
    return gr.HTML(value, elem_id=elem_id, js_on_load=(HERE / "pointer.js").read_text(), apply_default_css=False)
