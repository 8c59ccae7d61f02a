"""The page, and how it is served."""

import ipaddress
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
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


def build(app: App) -> FastAPI:
    config = app.config
    web = FastAPI(
        openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    )
    web.state.app = app
    web.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for tab in (worklist, procedures, *(() if config.blind else (recordings, live, still))):
        web.include_router(tab.router, prefix="/api")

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
        if request.method not in ("GET", "HEAD") and "x-requested-with" not in request.headers:
            return _refusal("Only the app's own page may change anything.", 403)
        response = await respond(request)
        response.headers.update(_HEADERS)
        return response

    for kind in (GraderError, OSError):
        web.add_exception_handler(kind, lambda _, error: _refusal(problem(error, config.blind), 400))
    web.add_exception_handler(RequestValidationError, lambda *_: _refusal("The request is not understood.", 422))
    return web


def serve(config: AppConfig) -> None:
    """Until Ctrl-C. The port is taken first, so that a second launch touches no source."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        listener = socket.create_server((config.host, config.port), family=family)
    except (OSError, OverflowError) as error:
        raise GraderError(f"can't serve on port {config.port} of {config.host} ({error})") from error
    with listener, closing(App(config)) as app:
        app.start()
        host = f"[{config.host}]" if ":" in config.host else config.host
        print(f"Serving http://{host}:{listener.getsockname()[1]}, with results in {config.results}", flush=True)
        options = uvicorn.Config(build(app), log_level="warning", access_log=False, timeout_graceful_shutdown=2)
        uvicorn.Server(options).run([listener])


def _refusal(text: str, status: int) -> Response:
    return JSONResponse({"detail": text}, status)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
