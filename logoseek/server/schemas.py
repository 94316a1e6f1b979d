"""The shapes of replies, for the OpenAPI description."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from logoseek.results import Relation, Verdict

Rectangle = tuple[int, int, int, int]


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Failure(Reply):
    error: str = Field(description="The cause, in one line.")


class Pose(Reply):
    degrees: float
    mirrored: bool


class Difference(Reply):
    query_box: Rectangle
    mark_box: Rectangle


class Evidence(Reply):
    score: float = Field(ge=0, le=1)
    verdict: Verdict
    relation: Relation | None = Field(description="Null from a preset that takes no close look.")
    differences: list[Difference] = Field(description="Where a variant differs, worst first.")
    members: dict[str, float]
    pose: Pose
    query_box: Rectangle
    mark_box: Rectangle
    transform: list[float] = Field(description="The affine map (a, b, c, d, e, f) that lays the query on the mark.")


class Comparison(Evidence):
    overlay: str | None = None


class Mark(Reply):
    id: str
    meta: dict[str, Any]


class ShownMark(Mark):
    title: str | None = Field(None, description="With `thumbnails`: the mark's name, or else its file's.")
    thumbnail: str | None = Field(None, description="With `thumbnails`: its picture, as a data URI.")


class Grounds(Reply):
    look: float
    words: float
    figure: float
    query_words: str
    mark_words: str
    figures: list[str]


class Hit(Evidence, ShownMark):
    grounds: Grounds | None = Field(None, description="Present only from `clearance`, and from a search by words.")
    copies: list[str] | None = Field(None, description="The ids of the marks that were folded into this hit.")


class Hits(Reply):
    hits: list[Hit]
    pages: int = Field(description="The number of pages in the query's file. One of them was searched.")
    missing_shards: list[str] | None = Field(None, description="Present only in a partial answer.")
    warnings: list[str] | None = Field(None, description="Present only if no mark has some value in the filter.")
    hint: str | None = Field(None, description="Present only if a search of a whole page found no match.")


class Figure(Reply):
    name: str
    vienna: str = Field(description="A suggested code in the Vienna Classification.")
    score: float


class Reading(Reply):
    lettering: str
    figures: list[Figure]


class Reranked(Reply):
    index: int
    relevance_score: float
    verdict: Verdict | None = None
    unknown: bool = Field(False, description="No mark has this id.")


class Reranking(Reply):
    results: list[Reranked]


class Preview(Reply):
    image: str
    region: list[float] = Field(description="The x, y, width and height that the image covers in the original.")
    size: tuple[int, int]
    pages: int
    ground: str = Field(description="A colour against which a transparent picture shows, as #rrggbb.")


class Plate(Reply):
    image: str
    region: list[float] = Field(description="The x, y, width and height that the image covers, as for the hit's boxes.")
    part: Rectangle | None = Field(description="The part that was compared, unless that is about all of the picture.")


class Plates(Reply):
    query: Plate | None
    mark: Plate | None
    overlay: str | None = Field(description="Null for a hit that is not listed for its look.")


class Stored(Reply):
    id: str
    replaced: bool
    pages: int


class Refused(Failure):
    id: str


class Additions(Reply):
    results: list[Stored | Refused]


class Marks(Reply):
    marks: list[ShownMark]
    total: int = Field(description="How many marks pass the filter.")
    next: str | None = Field(description="Pass this as `after` for the next page.")
    warnings: list[str] | None = Field(None, description="Present only if no mark has some value in the filter.")


class Value(Reply):
    value: str
    marks: int


class Values(Reply):
    field: str
    kind: Literal["text", "number", "date"]
    values: list[Value]
    more: bool = Field(description="Whether there are other values.")
    low: float | str | None = Field(description="The least number or the first date, among all marks.")
    high: float | str | None


class Clearance(Reply):
    ready: bool
    commands: list[str] = Field(description="What the operator must run to make it ready.")
    names: bool = Field(description="Whether some field holds names, which a search by name needs until then.")


class Info(Reply):
    version: str
    marks: int
    fields: list[str]
    presets: list[str]
    default_preset: str
    clearance: Clearance
    readonly: bool
    max_body: int = Field(description="The largest request, in bytes.")
