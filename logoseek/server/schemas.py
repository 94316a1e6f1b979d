"""The shapes of replies, for the OpenAPI description."""

from __future__ import annotations

from typing import Any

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


class Hit(Evidence, Mark):
    thumbnail: str | None = None
    copies: list[str] | None = Field(None, description="The ids of the marks that were folded into this hit.")


class Hits(Reply):
    hits: list[Hit]
    pages: int = Field(description="The number of pages in the query's file. One of them was searched.")
    missing_shards: list[str] | None = Field(None, description="Present only in a partial answer.")
    warnings: list[str] | None = Field(None, description="Present only if no mark has some value in the filter.")
    hint: str | None = Field(None, description="Present only if a search of a whole page found no match.")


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


class Stored(Reply):
    id: str
    replaced: bool
    pages: int


class Refused(Failure):
    id: str


class Additions(Reply):
    results: list[Stored | Refused]


class Marks(Reply):
    marks: list[Mark]
    total: int
    next: str | None = Field(description="Pass this as `after` for the next page.")


class Info(Reply):
    version: str
    marks: int
    fields: list[str]
    presets: list[str]
    default_preset: str
    readonly: bool
