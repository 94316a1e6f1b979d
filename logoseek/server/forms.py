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
from logoseek.server.uploads import Upload
from logoseek.where import parse_where

MOST_HITS = 1000
MOST_REPORTED = 100
MOST_DOCUMENTS = 10_000
MOST_ADDED = 1000
MOST_FIELDS = max(MOST_DOCUMENTS, 3 * MOST_ADDED) + 100
DEEPEST_JSON = 32
LONGEST_WORDS, LONGEST_COMMENT = 1000, 100_000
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


def _hits(value: Any) -> Any:
    """A JSON list, given as one or as its text."""
    wrapped = f'{{"hits": {value}}}' if isinstance(value, str) else {"hits": value}
    return json_object(wrapped, "the list")["hits"]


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
Hits = Annotated[Annotated[list[Any], Field(max_length=MOST_HITS)] | None, BeforeValidator(_hits)]
Words = Annotated[str | None, Field(max_length=LONGEST_WORDS)]
Thumbnails = Annotated[bool, Field(description="Give each mark its `title`, and its picture as a data URI.")]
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


class Shown(Form):
    """A picture, or a part of one."""

    image: File | None = None
    id: str | None = Field(None, description="A stored mark, in place of an image.")
    crop: Crop = None
    page: Page = 1

    def view(self) -> dict[str, Any]:
        return {"crop": self.crop, "page": self.page - 1}


class Evidence(Shown):
    hit: Any = Field(description="A hit as a search gave it, as a JSON object.")
    find: bool = Field(False, description="The hit is of a find, so the query is the place in its `query_box`.")


class Search(Shown):
    repeated: ClassVar[tuple[str, ...]] = ("where",)

    name: Words = Field(None, description="A name to search for. With a picture, it stands for the lettering.")
    describe: Words = Field(None, description="What the mark shows. With a picture, it stands for the figures seen.")
    k: int = Field(10, ge=1, le=MOST_HITS)
    preset: Preset = None
    where: Where = None
    min_score: float = Field(0.0, ge=0, le=1)
    group_by: str | None = Field(None, description="Keep only the best hit for each value of this field.")
    fold_copies: bool = Field(False, description="Keep only the best hit among copies of one mark.")
    thumbnails: Thumbnails = False
    partial: bool = Field(False, description="Answer while some shards are away, and name them. Not for reports.")

    def options(self) -> dict[str, Any]:
        """Those of a `Request`, which itself reads and crops a stored mark."""
        if self.image is not None and self.id is not None:
            raise UsageError("give either image or id, not both")
        if self.image is None and (self.page > 1 or (self.crop and self.id is None)):
            raise UsageError(f"{'page' if self.page > 1 else 'crop'}: it needs an image")
        own = self.model_dump(include={"k", "min_score", "group_by", "fold_copies", "name", "describe", "id", "crop"})
        return own | {"where": self.where or None}

    def upload(self) -> Upload | None:
        return None if self.image is None else Upload(self.image, **self.view())


class Find(Form):
    repeated = ("where",)

    image: File
    preset: Preset = None
    where: Where = None
    crop: Crop = None
    page: Page = 1
    min_score: float = Field(MATCH_SCORE, ge=0, le=1)
    thumbnails: Thumbnails = False


class Report(Search):
    k: int = Field(10, ge=1, le=MOST_REPORTED)
    name: str | None = Field(None, description="What the report calls the query.")
    words: Words = Field(None, description="What /v1/search takes as `name`.")
    hits: Hits = Field(None, description="Report exactly these hits, each with any `note`, and do not search.")
    found: int | None = Field(None, ge=0, description="How many hits the search gave, if these were picked from more.")
    find: bool = Field(False, description="Report a find: the hits are boxed on the whole picture.")
    title: Words = None
    matter: Words = None
    comment: str | None = Field(None, max_length=LONGEST_COMMENT)
    technical: bool = Field(False, description="Show paths and ids in full, and each member's score.")

    def options(self) -> dict[str, Any]:
        return super().options() | {"name": self.words}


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


class Put(Form):
    image: File
    page: Page = 1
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
    repeated = ("where",)

    where: Where = None
    after: str | None = None
    limit: int = Field(100, ge=1, le=MOST_HITS)
    thumbnails: Thumbnails = False


class Values(Form):
    repeated = ("where",)

    field: str
    where: Where = None
    containing: str = Field("", max_length=LONGEST_WORDS, description="Only the values that hold this text.")
    limit: int = Field(20, ge=1, le=MOST_HITS)
