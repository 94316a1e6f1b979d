"""Requests' fields, checked. They may come as a multipart form, as JSON or in the query string."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import parse_qsl, unquote_to_bytes

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from logoseek.errors import UsageError
from logoseek.results import MATCH_SCORE
from logoseek.where import parse_where

MOST_HITS = 1000
MOST_REPORTED = 100
MOST_DOCUMENTS = 10_000
MOST_ADDED = 1000
MOST_FIELDS = max(MOST_DOCUMENTS, 3 * MOST_ADDED) + 100
DEEPEST_JSON = 32
FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")
FORM_START = re.compile(rb"[\w.&-]*(=|\Z)")
"""curl labels any body as a URL-encoded form unless it is told otherwise."""


def from_data_uri(text: str) -> bytes:
    head, comma, content = text.partition(",")
    if not comma or not head.lower().startswith("data:"):
        raise UsageError("a picture is an uploaded file or a data URI; the service opens no URL or path")
    try:
        data = unquote_to_bytes(content)
        return base64.b64decode(b"".join(data.split()), validate=True) if head.lower().endswith(";base64") else data
    except ValueError:
        raise UsageError("the data URI is not valid base64") from None


def json_object(value: Any, what: str) -> dict[str, Any]:
    """A JSON object, given as one or as its text."""
    try:
        value = json.loads(value) if isinstance(value, str | bytes) else value
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise UsageError(f"{what} must be a JSON object")
    level = [value]
    for _ in range(DEEPEST_JSON):
        inner = (item for held in level for item in (held.values() if isinstance(held, dict) else held))
        if not (level := [item for item in inner if isinstance(item, dict | list)]):  # type: ignore[misc]
            return value
    raise UsageError(f"{what} is nested more than {DEEPEST_JSON} deep")


def _where(value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    if len(items) == 1 and (not isinstance(items[0], str) or items[0].lstrip().startswith("{")):
        return None if items[0] is None else json_object(items[0], "the filter")
    if not all(isinstance(item, str) for item in items):
        raise UsageError("a filter is terms such as class=9, or one JSON object")
    return parse_where([term for term in items if term.strip()])


def _crop(value: Any) -> Any:
    numbers = value.strip("[] ").split(",") if isinstance(value, str) else value
    if isinstance(numbers, list) and len(numbers) != 4:
        raise UsageError("a crop is four whole numbers, X,Y,W,H")
    return numbers


File = Annotated[
    bytes,
    BeforeValidator(lambda value: from_data_uri(value) if isinstance(value, str) else value),
    WithJsonSchema({"type": "string", "format": "binary", "description": "A picture file; in JSON, a data URI."}),
]
Pixels = Annotated[int, Field(gt=-(10**9), lt=10**9)]
Crop = Annotated[
    tuple[Pixels, Pixels, Pixels, Pixels] | None,
    BeforeValidator(_crop),
    WithJsonSchema({"type": "string", "description": "X,Y,W,H in the picture's pixels."}),
]
Where = Annotated[
    Any,
    BeforeValidator(_where),
    WithJsonSchema({"type": "array", "items": {"type": "string"}, "description": "Terms such as class=9,42."}),
]
Page = Annotated[int, Field(ge=1, lt=10**9, description="The page of a TIFF or PDF.")]
Preset = Annotated[str | None, Field(description="One of the presets that /v1/info lists.")]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid")
    repeated: ClassVar[tuple[str, ...]] = ()

    @classmethod
    async def of(cls, request: Request) -> Self:
        try:
            return cls.model_validate(await cls._fields(request))
        except ClientDisconnect:
            raise HTTPException(400, "the request was cut off") from None
        except ValidationError as errors:
            error = errors.errors()[0]
            cause = error["msg"].removeprefix("Value error, ")
            if error["type"] == "extra_forbidden":
                cause = f"there is no such field; there are {', '.join(cls.model_fields)}"
            raise UsageError(f"{'.'.join(map(str, error['loc']))[:100] or 'a field'}: {cause}") from None

    @classmethod
    def described(cls) -> dict[str, Any]:
        """The request's body, for the OpenAPI description."""
        content = {kind: {"schema": cls.model_json_schema()} for kind in (FORMS[0], "application/json")}
        return {"requestBody": {"required": True, "content": content}}

    @classmethod
    def described_as_query(cls) -> dict[str, Any]:
        fields = cls.model_json_schema()["properties"].items()
        return {"parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in fields]}

    @classmethod
    async def _fields(cls, request: Request) -> dict[str, Any]:
        query = request.scope["query_string"].decode(errors="surrogateescape")
        pairs: list[tuple[str, Any]] = list(parse_qsl(query, errors="surrogateescape"))
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind == FORMS[1] and not FORM_START.match(await request.body()):
            raise HTTPException(415, "the body is not a form; set Content-Type to application/json or a picture's type")
        if kind in FORMS:
            body_bytes = request.app.state.engine.settings.body_bytes
            async with request.form(max_files=MOST_FIELDS, max_fields=MOST_FIELDS, max_part_size=body_bytes) as form:
                pairs += [(name, v if isinstance(v, str) else await v.read()) for name, v in form.multi_items()]
            return cls._gathered(pairs, form)
        if not (body := await request.body()):
            return cls._gathered(pairs)
        if kind.endswith("json"):
            return cls._gathered(pairs) | json_object(body, "the body")
        if "image" not in cls.model_fields:
            raise HTTPException(415, "send multipart/form-data or application/json")
        return cls._gathered([*pairs, ("image", body)])

    @classmethod
    def _gathered(cls, pairs: Iterable[tuple[str, Any]], form: FormData | None = None) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in cls.repeated:
                fields.setdefault(name, []).append(value)
            elif name in fields:
                raise UsageError(f"{name[:100]}: the field is given twice")
            elif value != "":
                fields[name] = value
        return fields


class Preview(Form):
    image: File
    page: Page = 1


class Search(Form):
    repeated = ("where",)

    image: File | None = None
    id: str | None = Field(None, description="A stored mark to search with, in place of an image.")
    k: int = Field(10, ge=1, le=MOST_HITS)
    preset: Preset = None
    where: Where = None
    crop: Crop = None
    page: Page = 1
    min_score: float = Field(0.0, ge=0, le=1)
    group_by: str | None = Field(None, description="Keep only the best hit for each value of this field.")
    fold_copies: bool = Field(False, description="Keep only the best hit among copies of one mark.")
    thumbnails: bool = Field(False, description="Give each hit its picture, as a data URI.")
    partial: bool = Field(False, description="Answer while some shards are away, and name them. Not for reports.")

    def options(self) -> dict[str, Any]:
        return {"where": self.where or None, **self.model_dump(include={"k", "min_score", "group_by", "fold_copies"})}


class Find(Form):
    repeated = ("where",)

    image: File
    preset: Preset = None
    where: Where = None
    crop: Crop = None
    page: Page = 1
    min_score: float = Field(MATCH_SCORE, ge=0, le=1)
    thumbnails: bool = Field(False, description="Give each hit its picture, as a data URI.")


class Report(Search):
    k: int = Field(10, ge=1, le=MOST_REPORTED)
    name: str | None = Field(None, description="What the report calls the query.")


class Compare(Form):
    a: File | None = None
    a_id: str | None = None
    b: File | None = None
    b_id: str | None = None
    preset: Preset = None
    crop: Crop = None
    page: Page = 1
    overlay: bool = Field(False, description="Add the overlay of the aligned marks, as a data URI.")


class Rerank(Form):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)
    repeated = ("documents",)

    query: str = Field(description="id:ID for a stored mark, or a picture as a data URI.")
    documents: list[str] = Field(max_length=MOST_DOCUMENTS, description="Marks' ids.")
    top_n: int | None = Field(None, ge=0, description="Answer only for the best so many, best first.")
    preset: Preset = None


class Put(Preview):
    meta: Any = Field(None, description="A JSON object.")


class Bulk(Form):
    repeated = ("image", "id", "meta")

    image: list[File] = Field(max_length=MOST_ADDED)
    id: list[str] = Field(description="One for each image, in order. Without any, the files' names are the ids.")
    meta: list[Any] = Field([], description="A JSON object for each image, in order.")

    @classmethod
    def _gathered(cls, pairs: Iterable[tuple[str, Any]], form: FormData | None = None) -> dict[str, Any]:
        fields = super()._gathered(pairs)
        if form is not None:
            fields.setdefault("id", [file.filename for file in form.getlist("image") if isinstance(file, UploadFile)])
        return fields


class Listing(Form):
    after: str | None = None
    limit: int = Field(100, ge=1, le=MOST_HITS)
