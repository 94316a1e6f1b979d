"""JSON replies, and the status and message that each kind of failure gets."""

from __future__ import annotations

import json
import logging
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from logoseek.errors import PictureError, ShardsAway, UnknownMark, UsageError
from logoseek.words import plain

RETRY = {"Retry-After": "1"}

log = logging.getLogger("logoseek.server")


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        """Escaped to ASCII, since an id made from an undecodable file name has no UTF-8 form."""
        return json.dumps(content, separators=(",", ":")).encode()


def busy(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause}; try again shortly", RETRY)


def explain(error: Exception) -> HTTPException:
    """The caller's own mistakes are named. Any other cause may name the server's files, so it goes only to the log."""
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, UnknownMark):
        return HTTPException(404, str(error))
    if isinstance(error, PictureError | UsageError):
        return HTTPException(422, str(error))
    log.error("%s", plain(error))
    if isinstance(error, ShardsAway):
        return busy(f"these shards are away: {', '.join(error.causes)}")
    return HTTPException(503, "the index cannot do this now; the server's log has the cause", RETRY)


def failure(error: Exception) -> Json:
    explained = explain(error)
    return Json({"error": explained.detail}, explained.status_code, explained.headers)


async def on_error(request: Request, error: Exception) -> Response:
    return failure(error)
