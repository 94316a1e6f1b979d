"""What searches and comparisons give back."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

Verdict = Literal["match", "similar", "weak"]
Relation = Literal["other", "part", "variant", "copy"]

MATCH_SCORE = 0.8
SIMILAR_SCORE = 0.5


def verdict(score: float) -> Verdict:
    return "match" if score >= MATCH_SCORE else "similar" if score >= SIMILAR_SCORE else "weak"


class Box(NamedTuple):
    """A rectangle in the pixels of an original file."""

    x: int
    y: int
    width: int
    height: int


class Difference(NamedTuple):
    """A place where a variant differs. A box may reach past the edge of the picture that has nothing there."""

    query_box: Box
    mark_box: Box


@dataclass(frozen=True)
class Pose:
    """The query shows the mark mirrored left to right, or not, and then turned anticlockwise by `degrees`."""

    degrees: float
    mirrored: bool


@dataclass(frozen=True)
class Comparison:
    """How alike a query and a mark are, with the evidence.

    `transform` is the affine map (a, b, c, d, e, f) that lays the query on the mark, in the pixels of the
    original files: x' = ax + by + c and y' = dx + ey + f.
    """

    score: float
    verdict: Verdict
    members: dict[str, float]
    pose: Pose
    query_box: Box
    mark_box: Box
    transform: tuple[float, ...]
    grounds: Grounds | None = field(default=None, kw_only=True)
    """None unless words or figures were compared."""
    relation: Relation | None = field(default=None, kw_only=True)
    """None from an ensemble that takes no close look."""
    differences: tuple[Difference, ...] = field(default=(), kw_only=True)
    """Where a variant differs, worst first."""

    def to_json(self) -> dict[str, Any]:
        return {
            "score": self.score,
            "verdict": self.verdict,
            "relation": self.relation,
            "differences": [{"query_box": list(query), "mark_box": list(mark)} for query, mark in self.differences],
            "members": self.members,
            "pose": {"degrees": self.pose.degrees, "mirrored": self.pose.mirrored},
            "query_box": list(self.query_box),
            "mark_box": list(self.mark_box),
            "transform": list(self.transform),
            **({"grounds": self.grounds.to_json()} if self.grounds else {}),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Any:
        rebuilt: dict[str, Any] = {
            "pose": Pose(**fields["pose"]),
            "query_box": Box(*fields["query_box"]),
            "mark_box": Box(*fields["mark_box"]),
            "transform": tuple(fields["transform"]),
            "differences": tuple(
                Difference(Box(*x["query_box"]), Box(*x["mark_box"])) for x in fields.get("differences", ())
            ),
        }
        rebuilt |= {"copies": tuple(fields["copies"])} if "copies" in fields else {}
        if grounds := fields.get("grounds"):
            rebuilt["grounds"] = Grounds(**grounds | {"figures": tuple(grounds["figures"])})
        return cls(**fields | rebuilt)


class Figure(NamedTuple):
    """Something that a mark shows, with its code in the Vienna Classification."""

    name: str
    vienna: str
    score: float


@dataclass(frozen=True)
class Reading:
    """What a mark says and shows."""

    lettering: str
    figures: tuple[Figure, ...]

    def to_json(self) -> dict[str, Any]:
        return {"lettering": self.lettering, "figures": [figure._asdict() for figure in self.figures]}


@dataclass(frozen=True)
class Grounds:
    """Why a mark might be confused with the query. A score from `SIMILAR_SCORE` up is a reason to be in the list."""

    look: float = 0.0
    words: float = 0.0
    figure: float = 0.0
    query_words: str = ""
    mark_words: str = ""
    figures: tuple[str, ...] = ()
    """The figures that both show."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"figures": list(self.figures)}


@dataclass(frozen=True)
class Hit(Comparison):
    """A stored mark that a search found."""

    id: str
    meta: dict[str, Any]
    copies: tuple[str, ...] = ()
    """The ids of the marks that were folded into this hit, best first."""

    def to_json(self) -> dict[str, Any]:
        folded = {"copies": list(self.copies)} if self.copies else {}
        return {"id": self.id, **super().to_json(), "meta": self.meta, **folded}


class PartialHits(list[Hit]):
    """The hits of a search that was allowed to go without some shards, and did."""

    def __init__(self, hits: list[Hit], missing: tuple[str, ...]) -> None:
        super().__init__(hits)
        self.missing = missing


def missing_shards(hits: list[Hit]) -> tuple[str, ...]:
    return hits.missing if isinstance(hits, PartialHits) else ()
