"""The page, and how it is served."""

import ipaddress
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

import gradio
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from streamer import GraderError

from .app import App
from .config import AppConfig
from .routes import live, procedures, recordings, still, worklist
from .views import TEMPLATES, problem
from .visitors import COOKIE

_YEAR_S = 365 * 24 * 3600
_HEADERS = {
    # The browser itself then refuses to contact anything but this server.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build(app: App) -> gradio.Server:
    config = app.config
    web = gradio.Server(
        openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    )
    web.state.app = app
    web.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for tab in (worklist, procedures, *(() if config.blind else (recordings, live, still))):
        web.include_router(tab.router, prefix="/api")

    if not config.blind:

        @web.api(name="grade_still")
        def grade_still(picture: gradio.FileData) -> dict:
            """The grade of one still, for `gradio_client`. The picture is not kept."""
            path = Path(dict(picture)["path"]).resolve()
            if not path.is_relative_to(Path(web.uploaded_file_dir).resolve()):
                raise gradio.Error("Send the picture as an upload.", print_exception=False)
            try:
                found = app.grader(config.models[0]).grade_still(path)
                return {name: getattr(found, name) for name in ("state", "grade", "probabilities", "unfamiliar")}
            except GraderError as error:
                raise gradio.Error(problem(error, config.blind), print_exception=False) from None
            finally:
                path.unlink()

    @web.get("/")
    def page(request: Request) -> Response:
        response = HTMLResponse(TEMPLATES.get_template("index.html").render(app=app, config=config))
        token = request.cookies.get(COOKIE) or secrets.token_urlsafe(32)
        response.set_cookie(COOKIE, token, _YEAR_S, httponly=True, samesite="lax")
        return response

    @web.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site's page can reach loopback too: under a name of its own, or with a form."""
        if _is_loopback(config.host) and not _is_loopback(request.url.hostname or ""):
            return _refusal("Open the app as localhost or 127.0.0.1, or launch it with --host.", 403)
        from_a_program = request.url.path.startswith("/gradio_api/") and "origin" not in request.headers
        if request.method not in ("GET", "HEAD") and "x-requested-with" not in request.headers and not from_a_program:
            return _refusal("Only the app's own page may change anything.", 403)
        response = await respond(request)
        response.headers.update(_HEADERS)
        return response

    for kind in (GraderError, OSError):
        web.add_exception_handler(kind, lambda _, error: _refusal(problem(error, config.blind), 400))
    web.add_exception_handler(RequestValidationError, lambda *_: _refusal("The request is not understood.", 422))
    return web


def serve(config: AppConfig) -> None:
    """Until Ctrl-C. The port is tried first, so that a second launch touches no source."""
    ipv6 = ":" in config.host
    try:
        family = socket.AF_INET6 if ipv6 else socket.AF_INET
        with socket.create_server((config.host, config.port), family=family) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise GraderError(f"can't serve on port {config.port} of {config.host} ({error})") from error
    host = f"[{config.host}]" if ipv6 else config.host
    with closing(App(config)) as app:
        app.start()
        build(app).launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            quiet=True,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            enable_monitoring=False,
            run_history=False,
            max_file_size=f"{config.max_upload_mb}mb",
        )
        print(f"Serving http://{host}:{port}, with results in {config.results}", flush=True)
        while True:
            time.sleep(1)


def _refusal(text: str, status: int) -> Response:
    return JSONResponse({"detail": text}, status)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
