"""The HTTP server, and what holds for all of its routes."""

import logging
import os
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response, status
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from petpacs.config.errors import SettingsError
from petpacs.config.settings import LOOPBACK, HttpSettings
from petpacs.config.tls import TlsSettings
from petpacs.plugin.store.database import cause_of

logger = logging.getLogger(__name__)


@contextmanager
def serving(settings: HttpSettings, mounts: Mapping[str, ASGIApp]) -> Iterator[HttpSettings]:
    """Gives the settings with the ports that were taken. Each mount must guard itself."""
    app = FastAPI(openapi_url=None)
    for path, mounted in mounts.items():
        app.mount(path, mounted)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    with ExitStack() as stack:
        listener = stack.enter_context(_bind(str(settings.host), settings.port, "--http-port"))
        ports = {"port": stack.enter_context(_running(app, listener, settings.tls))}
        if settings.tls:
            local = stack.enter_context(
                _bind(str(LOOPBACK), settings.local_port, "http.local_port")
            )
            ports["local_port"] = stack.enter_context(_running(app, local, None))
        yield settings.model_copy(update=ports)


def with_body_limit(limit_mb: int, app: ASGIApp) -> ASGIApp:
    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        size_bytes = 0

        async def counted() -> Message:
            nonlocal size_bytes
            message = await receive()
            size_bytes += len(message.get("body", b""))
            if size_bytes > limit_mb * 1_000_000:
                raise HTTPException(413, f"A request may have at most {limit_mb} MB.")
            return message

        await app(scope, counted, send)

    return limited


async def storage_failed(_request: Request, error: Exception) -> Response:
    """A handler for STORAGE_ERRORS. 503 makes a worker wait and keep its results."""
    cause = cause_of(error)
    logger.error("The data folder failed a request: %s", cause)
    detail = f"The gateway's data folder failed: {cause}."
    return JSONResponse({"detail": detail}, status.HTTP_503_SERVICE_UNAVAILABLE)


@contextmanager
def _running(app: ASGIApp, listener: socket.socket, tls: TlsSettings | None) -> Iterator[int]:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        # The audit trail names the address that connected, not one that a header claims.
        proxy_headers=False,
        headers=[("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")],
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,
    )
    config.load()
    config.ssl = tls.server_context() if tls else None
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="HTTP", daemon=True)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join()


def _bind(host: str, port: int, setting: str) -> socket.socket:
    """Bound here and not by uvicorn, whose thread could not report a port in use."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SettingsError(
            f"Cannot listen for HTTP on {host} port {port}: "
            f"{os.strerror(error.errno or 0)}. Choose another with {setting}."
        ) from None
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
