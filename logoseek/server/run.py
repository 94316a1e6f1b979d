"""Listening, and stopping cleanly."""

from __future__ import annotations

import asyncio
import ipaddress
import signal
import socket
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from logoseek.errors import LogoseekError, UsageError
from logoseek.server.app import create_app
from logoseek.server.settings import Settings

if TYPE_CHECKING:
    from logoseek.index import Index

BACKLOG = 1024
SPARE_CONNECTIONS = 1024
SHUTDOWN_SECONDS = 60
HEAD_BYTES = 64 << 10
HEAD_SECONDS = 20.0


class BoundedHttp(HttpToolsProtocol):
    """uvicorn's faster parser, which by itself would buffer headers of any size, and wait for them for ever.

    uvicorn does not document this class, so pyproject.toml caps its version.
    """

    _outside_body = 0
    _head_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(HEAD_SECONDS, self._close_unless_asked)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._head_timer.cancel()
        self._head_timer = self.loop.call_later(HEAD_SECONDS, self._close_unless_asked)

    def connection_lost(self, exc: Exception | None) -> None:
        self._head_timer.cancel()
        super().connection_lost(exc)

    def _close_unless_asked(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()

    def data_received(self, data: bytes) -> None:
        self._outside_body += len(data)
        super().data_received(data)
        if self._outside_body > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the request's headers are larger than the limit of {HEAD_BYTES >> 10} KiB")

    def on_body(self, body: bytes) -> None:
        self._outside_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._outside_body = 0
        super().on_message_complete()


class Server(uvicorn.Server):
    def __init__(self, index: Index, settings: Settings, ready: Callable[[str], None]) -> None:
        config = uvicorn.Config(
            create_app(index, settings),
            http=BoundedHttp,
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
        index.prepare(settings.preset)  # Here it can be interrupted, and a failure is one line.
        server = Server(index, settings, ready)
        if threading.current_thread() is threading.main_thread():
            # Having stopped, uvicorn sends itself the signal again, which by default would skip closing the index.
            signal.signal(signal.SIGTERM, server.handle_exit)
        server.run([listener])
    if not server.started:
        raise LogoseekError("the service could not start")
