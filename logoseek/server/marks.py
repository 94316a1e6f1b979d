"""The routes that add, list, fetch and remove marks."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Request
from fastapi.responses import Response
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException

from logoseek.errors import PictureError, UnknownMark, UsageError
from logoseek.report.images import data_uri
from logoseek.report.labels import title_of
from logoseek.server import forms, schemas
from logoseek.server.engine import Engine
from logoseek.server.replies import Json, explain
from logoseek.server.uploads import Upload
from logoseek.store.marks import NewMark


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())
router = APIRouter(prefix="/v1", tags=["marks"])


@router.get("/marks", response_model=schemas.Marks, openapi_extra=forms.Listing.described_as_query())
async def list_marks(request: Request) -> Response:
    """A page of the marks that pass a filter, in the order of their ids."""
    engine: Engine = request.app.state.engine
    form = await forms.Listing.of(request)
    listing = await engine.call(engine.index.browse, form.where or None, after=form.after, limit=form.limit)
    marks = [{"id": mark.id, "meta": mark.meta} for mark in listing.marks]
    if form.thumbnails:
        await engine.call(add_thumbnails, engine, marks)
    warnings = await engine.filter_warnings(form.where)
    page = {"marks": marks, "total": listing.total, "next": listing.next}
    return Json(page | ({"warnings": warnings} if warnings else {}))


@router.get("/values", response_model=schemas.Values, openapi_extra=forms.Values.described_as_query())
async def list_values(request: Request) -> Response:
    """A field's commonest values among the marks that pass a filter, each with the number of marks that have it."""
    engine: Engine = request.app.state.engine
    form = await forms.Values.of(request)
    found = await engine.call(
        engine.index.facet, form.field, form.where or None, containing=form.containing, limit=form.limit
    )
    return Json(asdict(found) | {"values": [{"value": value, "marks": count} for value, count in found.values]})


@router.post("/marks", response_model=schemas.Additions, openapi_extra=forms.Bulk.described())
async def add_marks(request: Request) -> Response:
    """Add several marks. Each has its own result, in order, and one that fails does not stop the rest."""
    engine = _writable(request)
    form = await forms.Bulk.of(request)
    if len(form.id) != len(form.image) or len(form.meta) not in (0, len(form.image)):
        raise UsageError("give one id for each image, or none; and one meta for each image, or none")
    results: list[dict[str, Any]] = [{"id": id} for id in form.id]
    marks: dict[str, tuple[dict[str, Any], NewMark]] = {}
    for result, image, meta in zip(results, form.image, form.meta or [None] * len(results), strict=True):
        try:
            if result["id"] in marks:
                raise UsageError("an earlier image in this request has the same id")
            marks[result["id"]] = result, await _new_mark(engine, result["id"], Upload(image), meta)
        except (PictureError, UsageError) as error:
            result["error"] = str(error)
    known = await engine.call(lambda: {id for id in marks if id in engine.index})
    additions = await engine.call(engine.index.add_many, [mark for _, mark in marks.values()])
    for (result, mark), added in zip(marks.values(), additions, strict=True):
        stored = {"replaced": mark.id in known, "pages": mark.picture.pages}
        result |= {"error": explain(added.error).detail} if added.error else stored
    return Json({"results": results})


@router.put(
    "/marks/{id:text}",
    response_model=schemas.Stored,
    responses={201: {"model": schemas.Stored, "description": "The id is new."}},
    openapi_extra=forms.Put.described(),
)
async def put_mark(request: Request, id: str) -> Response:
    """Store a mark, in place of any with this id. It is on disk when the reply comes."""
    engine, id = _writable(request), _exact(request, id)
    form = await forms.Put.of(request)
    mark = await _new_mark(engine, id, Upload(form.image, page=form.page - 1), form.meta)
    replaced = await engine.call(engine.index.__contains__, id)
    await engine.call(engine.index.add, mark.picture, id, mark.meta)
    return Json({"id": id, "replaced": replaced, "pages": mark.picture.pages}, 200 if replaced else 201)


@router.get("/marks/{id:text}", response_model=schemas.Mark)
async def get_mark(request: Request, id: str) -> Response:
    """A mark's metadata."""
    engine: Engine = request.app.state.engine
    mark = await engine.call(engine.index.get, _exact(request, id))
    return Json({"id": mark.id, "meta": mark.meta})


@router.delete("/marks/{id:text}", status_code=204)
async def delete_mark(request: Request, id: str) -> Response:
    engine = _writable(request)
    await engine.call(engine.index.remove, _exact(request, id))
    return Response(status_code=204)


@router.get("/thumbnails/{id:text}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
async def get_thumbnail(request: Request, id: str) -> Response:
    """A mark's stored picture: trimmed, small, and on a ground against which it shows."""
    engine: Engine = request.app.state.engine
    return Response((await engine.call(engine.index.get, _exact(request, id))).picture, media_type="image/png")


def add_thumbnails(engine: Engine, marks: list[dict[str, Any]]) -> None:
    for mark in marks:
        mark["title"] = title_of(mark["id"], mark["meta"])
        with suppress(UnknownMark):
            mark["thumbnail"] = data_uri(engine.index.get(mark["id"]).picture)


def _writable(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    if engine.settings.readonly:
        raise HTTPException(403, "this service is read-only")
    return engine


def _exact(request: Request, id: str) -> str:
    """The router replaces bytes that are not UTF-8, but an id made from a file's name may hold them."""
    if "\ufffd" not in id:
        return id
    return unquote_to_bytes(request.scope["raw_path"]).decode(errors="surrogateescape").split("/", 3)[3]


async def _new_mark(engine: Engine, id: str, upload: Upload, meta: Any) -> NewMark:
    details = None if meta in (None, "") else forms.json_object(meta, "meta")
    return NewMark(await engine.in_worker(Upload.read, upload), id, details)
