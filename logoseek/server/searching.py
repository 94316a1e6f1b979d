"""The routes that search, find, read, compare and re-rank."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response

from logoseek.errors import UsageError
from logoseek.query.find.hint import has_match
from logoseek.report import overlay
from logoseek.report.images import data_uri
from logoseek.results import Hit, missing_shards
from logoseek.server import forms, schemas
from logoseek.server.engine import CLEARANCE, Engine, named
from logoseek.server.marks import add_thumbnails
from logoseek.server.replies import Json
from logoseek.server.uploads import Upload

ELASTICSEARCH_TRIAL = ("test query", ["how big"])
"""Elasticsearch sends this to a new inference endpoint, and will not create the endpoint if it is refused."""
TRY_FIND = "the picture looks like a whole page; to look for marks inside it, try POST /v1/find"

router = APIRouter(prefix="/v1", tags=["searching"])


@router.post("/search", response_model=schemas.Hits, openapi_extra=forms.Search.described())
async def search(request: Request) -> Response:
    """Find the marks that are most like a picture, a name, a description or a stored mark, or any mix of them."""
    engine: Engine = request.app.state.engine
    form = await forms.Search.of(request)
    hits, (pages, looks_whole) = await engine.search(form.upload(), form.preset, partial=form.partial, **form.options())
    hint = {"hint": TRY_FIND} if looks_whole and not has_match(hits) else {}
    return Json(await _reply(engine, form, hits, pages) | hint)


@router.post("/find", response_model=schemas.Hits, openapi_extra=forms.Find.described())
async def find(request: Request) -> Response:
    """Find where marks occur in a screenshot, a page or a photograph: one hit for each place, in `query_box`."""
    engine: Engine = request.app.state.engine
    form = await forms.Find.of(request)
    upload = Upload(form.image, form.crop, form.page - 1)
    hits, pages = await engine.find(upload, form.preset, where=form.where or None, min_score=form.min_score)
    return Json(await _reply(engine, form, hits, pages))


async def _reply(engine: Engine, form: forms.Search | forms.Find, hits: list[Hit], pages: int) -> dict[str, Any]:
    found = [hit.to_json() for hit in hits]
    if form.thumbnails:
        await engine.call(add_thumbnails, engine, found)
    partial = {"missing_shards": missing} if (missing := missing_shards(hits)) else {}
    warnings = await engine.filter_warnings(form.where)
    return {"hits": found, "pages": pages} | partial | ({"warnings": warnings} if warnings else {})


@router.post("/read", response_model=schemas.Reading, openapi_extra=forms.Shown.described())
async def read(request: Request) -> Response:
    """What a mark says and shows, as a clearance search sees it."""
    engine: Engine = request.app.state.engine
    form = await forms.Shown.of(request)
    upload = await engine.upload(form.image, form.id, **form.view())
    await engine.require_clearance("reading a mark needs the models of clearance")
    return Json((await engine.call(engine.index.read, await engine.in_worker(Upload.read, upload))).to_json())


@router.post("/compare", response_model=schemas.Comparison, openapi_extra=forms.Compare.described())
async def compare(request: Request) -> Response:
    """Score picture `a` against picture `b`. Either may be a stored mark. `crop` and `page` apply to `a`."""
    engine: Engine = request.app.state.engine
    form = await forms.Compare.of(request)
    first = await engine.upload(form.a, form.a_id, "a or a_id", crop=form.crop, page=form.page - 1)
    second = await engine.upload(form.b, form.b_id, "b or b_id")
    if (preset := engine.preset(form.preset)) == CLEARANCE:
        await engine.require_clearance("the service is not set up for clearance")
    a = await named("a", engine.in_worker(Upload.read, first))
    b = await named("b", engine.in_worker(Upload.read, second))
    comparison = await engine.call(engine.index.compare, a, b, preset=preset)
    drawn = {"overlay": data_uri(await engine.call(overlay, a, b, comparison))} if form.overlay else {}
    return Json(comparison.to_json() | drawn)


@router.post("/rerank", response_model=schemas.Reranking, openapi_extra=forms.Rerank.described())
async def rerank(request: Request) -> Response:
    """Score the marks with these ids against a picture. Without `top_n`, every one is answered, in input order."""
    engine: Engine = request.app.state.engine
    form = await forms.Rerank.of(request)
    hits: list[Hit] = []
    if (form.query, form.documents) != ELASTICSEARCH_TRIAL:
        upload = await _rerank_query(engine, form.query)
        hits, _ = await engine.search(upload, form.preset, k=max(1, len(form.documents)), among=form.documents)
    scored = {hit.id: {"relevance_score": hit.score, "verdict": hit.verdict} for hit in hits}
    unknown = {"relevance_score": 0.0, "unknown": True}
    results: list[dict[str, Any]] = [{"index": n, **scored.get(id, unknown)} for n, id in enumerate(form.documents)]
    if form.top_n is not None:
        results = sorted(results, key=lambda result: (-result["relevance_score"], "unknown" in result))[: form.top_n]
    return Json({"results": results})


async def _rerank_query(engine: Engine, query: str) -> Upload:
    if query.startswith("id:"):
        return await engine.upload(None, query.removeprefix("id:"))
    if query[:5].lower() == "data:":
        return Upload(forms.from_data_uri(query))
    raise UsageError("query: write id:ID for a stored mark, or give a picture as a data URI")
