"""What every request passes first: who may ask, and how much may be in hand."""

from __future__ import annotations

import asyncio
import hmac
import re
import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from logoseek.server.metrics import Metrics
from logoseek.server.replies import busy, failure
from logoseek.server.settings import MIB, Settings

LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PUBLIC = re.compile(r"/(healthz|openapi\.json|static/[\w.]+)?")
"""Paths that tell nothing of the index, and so need no token."""
UNQUEUED = ("/healthz", "/metrics")
POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """ASGI middleware. It runs on the event loop alone, so its counts need no lock."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._in_hand = self._buffered = 0
        metrics.in_hand.set_function(lambda: self._in_hand)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.monotonic(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *HEADERS]
            await send(message)

        try:
            if refusal := self._refusal(scope):
                await failure(refusal)(scope, receive, send_with_headers)
            else:
                await self._admit(scope, receive, send_with_headers)
        finally:
            self._metrics.observe(getattr(scope.get("route"), "name", "other"), status, time.monotonic() - began)

    def _refusal(self, scope: Scope) -> HTTPException | None:
        headers, token = Headers(scope=scope), self._settings.token
        if token is None and not LOOPBACK_HOST.fullmatch(headers.get("host", "localhost")):
            # Another site's name can be made to resolve to loopback, and its pages would then count as our own.
            return HTTPException(403, "without a token, this service answers only to localhost or a loopback address")
        if _is_foreign(headers) and (scope["method"], scope["path"]) != ("GET", "/"):
            return HTTPException(403, "requests from another site's page are refused")
        if token is not None and not PUBLIC.fullmatch(scope["path"]) and not _bears(headers, token):
            message = "this service needs its token, as the header Authorization: Bearer TOKEN"
            return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self._settings.body_bytes:
            return self._too_large()
        if self._in_hand >= self._settings.requests and scope["path"] not in UNQUEUED:
            return busy("the service has too many requests in hand")
        return None

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        settings, received, whole = self._settings, 0, False
        deadline = asyncio.get_running_loop().time() + settings.body_seconds

        async def receive_within_limits() -> Message:
            nonlocal received, whole
            try:
                async with asyncio.timeout_at(None if whole else deadline):
                    message = await receive()
            except TimeoutError:
                cause = f"the request's body took more than {settings.body_seconds:g} s to arrive"
                raise HTTPException(408, cause, {"Connection": "close"}) from None
            size, whole = len(message.get("body", b"")), not message.get("more_body")
            received += size
            self._buffered += size
            if received > settings.body_bytes:
                raise self._too_large()
            if size and self._buffered > max(settings.buffered_bytes, settings.body_bytes):
                raise busy("the service has too many large requests in hand")
            return message

        self._in_hand += 1
        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._in_hand -= 1
            self._buffered -= received

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"the request is larger than the limit of {self._settings.body_bytes / MIB:g} MiB")


def _is_foreign(headers: Headers) -> bool:
    """Browsers set these headers, and a page cannot. Other clients send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "?").lower()


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())
