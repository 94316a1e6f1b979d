"""The routes that show pictures and hits to people: previews, evidence and reports."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response

from logoseek.errors import UsageError
from logoseek.indexer.picture import Picture
from logoseek.report import Cover, Finding, find_report, places, search_report, search_settings
from logoseek.report.finding import asked, of_stored
from logoseek.report.images import embedded
from logoseek.report.overlay import overlay_uri
from logoseek.report.saved import saved_hits
from logoseek.report.wording import is_aligned
from logoseek.results import MATCH_SCORE, Box, Hit
from logoseek.server import forms, schemas
from logoseek.server.engine import Engine
from logoseek.server.replies import Json
from logoseek.server.uploads import Upload

FOR_DISPLAY = ("title", "thumbnail")

router = APIRouter(prefix="/v1", tags=["showing"])


@router.post("/preview", response_model=schemas.Preview, openapi_extra=forms.Shown.described())
async def preview(request: Request) -> Response:
    """Show any picture file, or a part of it, as the index decodes it, so that a client can choose a crop."""
    engine: Engine = request.app.state.engine
    form = await forms.Shown.of(request)
    return Json(await engine.in_worker(Upload.preview, await engine.upload(form.image, form.id, **form.view())))


@router.post("/evidence", response_model=schemas.Plates, openapi_extra=forms.Evidence.described())
async def evidence(request: Request) -> Response:
    """Draw a hit as it was found: the query, the mark and their overlay. Nothing is scored again."""
    engine: Engine = request.app.state.engine
    form = await forms.Evidence.of(request)
    [hit], _ = _given([forms.json_object(form.hit, "hit")])
    upload = await engine.picture(form.image, form.id, **form.view())
    if upload and form.find:
        upload = replace(upload, crop=places.around(hit.query_box))
    query, sharp = await engine.in_worker(Upload.read_sharp, upload) if upload else (None, None)

    def plates() -> dict[str, Any]:
        mark, aligned = places.stored(engine.index, hit.id), is_aligned(hit)
        return {
            "query": _plate(sharp, hit.query_box if aligned else None),
            "mark": _plate(mark, hit.mark_box if aligned else None),
            "overlay": overlay_uri(query, mark, hit) if aligned else None,
        }

    return Json(await engine.call(plates))


@router.post("/report", response_class=HTMLResponse, openapi_extra=forms.Report.described())
async def report(request: Request) -> Response:
    """One self-contained HTML report: of the `hits` that are given, or else of a search."""
    engine: Engine = request.app.state.engine
    form = await forms.Report.of(request)
    upload = await engine.picture(form.image, form.id, **form.view())
    if form.image is None and form.find:
        raise UsageError("a find needs an image")
    if form.find and "min_score" not in form.model_fields_set:
        form.min_score = MATCH_SCORE
    hits, notes = (await _searched(engine, form, upload), {}) if form.hits is None else _given(form.hits)
    finding = await _finding(engine, form, upload, hits)
    finding = replace(finding, meta={**finding.meta, **asked(form.words, form.describe)}, notes=notes, found=form.found)
    pages = finding.picture.pages if finding.picture else 1
    more = {"Page": pages > 1 and f"{form.page} of {pages}", "Warning": await engine.filter_warnings(form.where)}
    preset = (form.preset or engine.default_preset) if upload else None

    def text() -> str:
        options = (preset, form.where, form.group_by, form.crop, form.min_score)
        scope = search_settings(*options, index=engine.index, name=form.words, describe=form.describe)
        cover = Cover(form.title, form.matter, form.comment, form.technical)
        return "".join((find_report if form.find else search_report)(engine.index, [finding], scope | more, cover))

    attachment = {"Content-Disposition": 'attachment; filename="logoseek-report.html"'}
    return HTMLResponse(await engine.call(text), headers=attachment)


async def _searched(engine: Engine, form: forms.Report, upload: Upload | None) -> list[Hit]:
    if upload and form.find:
        return (await engine.find(upload, form.preset, where=form.where or None, min_score=form.min_score))[0]
    return (await engine.search(form.upload(), form.preset, **form.options()))[0]


async def _finding(engine: Engine, form: forms.Report, upload: Upload | None, hits: list[Hit]) -> Finding:
    found = Finding(
        "Uploaded picture" if upload else form.words or form.describe or "Marks within the limits below", None, hits
    )
    if form.id is not None:
        found = await engine.call(of_stored, engine.index, form.id, hits)
    if upload and form.find:
        async with engine.whole_pictures:
            found = replace(found, picture=await engine.in_worker(Upload.read_whole, upload))
    elif upload:
        picture, sharp = await engine.in_worker(Upload.read_sharp, upload)
        found = replace(found, picture=picture, sharp=sharp)
    return replace(found, name=form.name or found.name)


def _given(items: list[Any]) -> tuple[list[Hit], dict[int, str]]:
    bare = [
        {k: v for k, v in item.items() if k not in FOR_DISPLAY} if isinstance(item, dict) else item for item in items
    ]
    return saved_hits(bare)


def _plate(picture: Picture | None, part: Box | None) -> dict[str, Any] | None:
    if picture is None:
        return None
    framed = part is not None and places.frame(picture, part)
    return {"image": embedded(picture.rgb), "region": picture.region, "part": part if framed else None}
