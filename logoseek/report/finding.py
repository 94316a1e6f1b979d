"""What a report is made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from logoseek.indexer.picture import Picture
from logoseek.report.labels import other_fields, title_of
from logoseek.report.places import stored
from logoseek.results import Hit

if TYPE_CHECKING:
    from logoseek.index import Index


@dataclass(frozen=True)
class Finding:
    """A query and its hits, or the error that it met."""

    name: str
    picture: Picture | None
    hits: Sequence[Hit] = ()
    error: str | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    """Listed beside the query: the name or description that was searched for, or a filing's details."""
    notes: Mapping[int, str] = field(default_factory=dict)
    """The author's notes, by the hit's place in `hits`, from 0."""
    found: int | None = None
    """How many hits the search gave, if `hits` were picked from more."""
    sharp: Picture | None = None
    """The same picture in more detail, to be shown in its place."""


@dataclass(frozen=True)
class Cover:
    """What a report's author adds to it."""

    title: str | None = None
    matter: str | None = None
    comment: str | None = None
    technical: bool = False
    """Also show paths and ids in full, and each member's score."""


def of_stored(index: Index, id: str, hits: Sequence[Hit]) -> Finding:
    """For a search with a stored mark."""
    meta = index.get(id).meta
    return Finding(title_of(id, meta), stored(index, id), hits, meta=other_fields(meta))


def asked(name: str | None, describe: str | None) -> dict[str, str]:
    """The words of a query, as a finding's `meta`."""
    return {label: text for label, text in (("Wording searched", name), ("Figure searched", describe)) if text}
