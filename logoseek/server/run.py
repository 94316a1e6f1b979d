"""Listening, and stopping cleanly."""

from __future__ import annotations

import ipaddress
import signal
import socket
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import uvicorn

from logoseek.errors import LogoseekError, UsageError
from logoseek.server.app import create_app
from logoseek.server.settings import Settings

if TYPE_CHECKING:
    from logoseek.index import Index

BACKLOG = 1024
SPARE_CONNECTIONS = 1024
SHUTDOWN_SECONDS = 60


class Server(uvicorn.Server):
    def __init__(self, index: Index, settings: Settings, ready: Callable[[str], None]) -> None:
        config = uvicorn.Config(
            create_app(index, settings),
            http="h11",  # httptools puts no limit on the size of headers.
            ws="none",
            lifespan="on",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            backlog=BACKLOG,
            limit_concurrency=settings.requests + SPARE_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and sockets:
            host, port = sockets[0].getsockname()[:2]
            self._ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM))
        if settings.token is None and not ipaddress.ip_address(address[0]).is_loopback:
            raise UsageError(f"other machines can reach {host}, so it needs a token: set LOGOSEEK_TOKEN")
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    index: Index,
    host: str = "127.0.0.1",
    port: int = 8000,
    settings: Settings | None = None,
    ready: Callable[[str], None] = print,
) -> None:
    """Answer requests until SIGTERM or SIGINT, then finish those in hand. `ready` is given the service's URL."""
    settings = settings or Settings()
    with listen(host, port, settings) as listener:
        server = Server(index, settings, ready)
        if threading.current_thread() is threading.main_thread():
            # Having stopped, uvicorn sends itself the signal again, which by default would skip closing the index.
            signal.signal(signal.SIGTERM, server.handle_exit)
        server.run([listener])
    if not server.started:
        raise LogoseekError("the service could not start")
