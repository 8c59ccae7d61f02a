"""The page, and how it is served."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response

from streamer.reports.page import TEMPLATES

from .live import LiveTab
from .recording import RecordingTab
from .review import ReviewTab
from .still import still_tab
from .views import HERE, view
from .visits import Offer

TITLE = "Ulcerative colitis grader"


def build(offer: Offer) -> gr.Blocks:
    with gr.Blocks(title=TITLE, fill_width=True, analytics_enabled=False, delete_cache=(600, 4 * 3600)) as app:
        with gr.Row():
            with gr.Column(scale=4, min_width=680):
                gr.HTML(view("heading", title=TITLE), apply_default_css=False)
            model = gr.Dropdown(
                [(f"Model: {name}", name) for name in offer.graders], label="Model", container=False, elem_id="model"
            )
        caution = gr.HTML(visible=False, elem_id="caution", apply_default_css=False)
        gr.on([app.load, model.change], partial(_caution, offer), model, caution, show_progress="hidden")
        with gr.Tab("Recording"):
            RecordingTab(offer, model)
        with gr.Tab("Live"):
            LiveTab(offer, model)
        with gr.Tab("Still"):
            still_tab(offer, model)
        with gr.Tab("Review") as tab:
            ReviewTab(offer, tab)
        app.unload(offer.leave)
    return app.queue(default_concurrency_limit=4)


def _caution(offer: Offer, label: str) -> dict[str, Any]:
    """Above every tab, since a live grade and a still's have no report to carry it."""
    text = offer.grader(label).model["caution"]
    return gr.update(value=view("message", text=text, bad=True), visible=bool(text))


async def _no_other_hosts(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    """The browser itself then refuses to contact anything but this server, whatever Gradio's page asks for."""
    response = await respond(request)
    response.headers.append("Content-Security-Policy", "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:")
    return response


def launch(offer: Offer, host: str, port: int) -> None:
    fonts: Any = ["system-ui", "sans-serif"]
    build(offer).launch(
        server_name=host,
        server_port=port,
        share=False,
        max_file_size=offer.max_upload_mb * 10**6,
        theme=gr.themes.Base(primary_hue="blue", font=fonts, font_mono=["monospace"]),
        css=(HERE / "app.css").read_text(),
        # In the head, where Gradio doesn't rewrite the selectors.
        head=f"<style>{(TEMPLATES / 'report.css').read_text()}</style>",
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        app_kwargs={"middleware": [Middleware(BaseHTTPMiddleware, dispatch=_no_other_hosts)]},
    )
