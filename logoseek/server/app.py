"""The application: its routes, its page, and the guard in front of them."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import FileResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from logoseek import __version__
from logoseek.errors import LogoseekError
from logoseek.names import name_fields
from logoseek.server import marks, schemas, searching, showing
from logoseek.server.engine import Engine
from logoseek.server.guard import Guard
from logoseek.server.metrics import Metrics
from logoseek.server.replies import Json, on_error
from logoseek.server.settings import Settings

if TYPE_CHECKING:
    from logoseek.index import Index

STATIC = Path(__file__).parent / "static"
FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Failure, "description": "The request is wrong or is not allowed."},
    503: {"model": schemas.Failure, "description": "The service is overloaded, or the index is out of reach."},
}

router = APIRouter(tags=["service"])


def create_app(index: Index, settings: Settings | None = None) -> FastAPI:
    """An ASGI application over an open index, which the caller closes."""
    settings, metrics = settings or Settings(), Metrics()
    engine = Engine(index, settings, metrics)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await engine.start()
        yield
        engine.close()

    app = FastAPI(
        title="logoseek",
        summary="Find logos and trademarks by their picture.",
        version=__version__,
        docs_url=None,  # FastAPI's own pages load scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        responses=FAILURES,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((HTTPException, LogoseekError, OSError, MemoryError), on_error),
    )
    app.state.engine = engine
    app.add_middleware(Guard, settings=settings, metrics=metrics)
    for routes in (searching.router, showing.router, marks.router, router):
        app.include_router(routes)
    app.mount("/static", StaticFiles(directory=STATIC), name="static")
    if settings.token is not None:
        description = app.openapi()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
    return app


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return FileResponse(STATIC / "index.html")


@router.get("/v1/info", response_model=schemas.Info)
async def info(request: Request) -> Response:
    """The index's size and fields, and the presets that a search may name."""
    engine: Engine = request.app.state.engine
    count, fields = await engine.call(lambda: (len(engine.index), engine.index.fields()))
    presets = await engine.call(lambda: list(filter(engine.is_searchable, engine.presets)))
    offered = {"presets": presets, "default_preset": engine.default_preset, "max_body": engine.settings.body_bytes}
    commands = await engine.call(engine.clearance_commands)
    clearance = {"ready": not commands, "commands": commands, "names": bool(name_fields(fields))}
    facts = {"version": __version__, "marks": count, "fields": fields, "readonly": engine.settings.readonly}
    return Json(facts | offered | {"clearance": clearance})


@router.get("/healthz")
def health(request: Request) -> Response:
    """200 while the index can be read. It needs no token, and does not queue behind searches."""
    len(request.app.state.engine.index)
    return Json({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Metrics in Prometheus's text format."""
    engine: Engine = request.app.state.engine
    engine.metrics.marks.set(len(engine.index))
    return Response(generate_latest(engine.metrics.registry), media_type=CONTENT_TYPE_LATEST)
