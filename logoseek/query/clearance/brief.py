"""What a search asks on the grounds that ranking knows nothing of, in a form that can be sent to a shard."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from logoseek.errors import ShardsAway
from logoseek.indexer.embedding import Embedding
from logoseek.indexer.figures import Figures
from logoseek.indexer.lettering import Lettering, text_of
from logoseek.indexer.member import Member
from logoseek.names import name_fields
from logoseek.query.clearance.description import Description, described
from logoseek.query.clearance.trades import without_trade
from logoseek.query.presets import clearance
from logoseek.query.probe import Query
from logoseek.query.request import Request
from logoseek.query.wording import Wording, wording
from logoseek.store.catalogue import Catalogue

Kind = TypeVar("Kind", bound=Member)


@dataclass(frozen=True)
class Basis:
    """The stored features that are compared. Names in the marks' details always are."""

    lettering: Lettering | None = None
    embedding: Embedding | None = None
    figures: Figures | None = None

    @classmethod
    def of(cls, members: tuple[Member, ...]) -> Basis:
        return cls(_first(members, Lettering), _first(members, Embedding), _first(members, Figures))

    @classmethod
    def needed(cls, request: Request, catalogue: Catalogue, named: bool) -> Basis:
        """Words are compared with lettering if the index has that, or has no names. So names alone need no model."""
        if request.ensemble.carried:
            return cls.of(request.ensemble.carried)
        basis = cls.of(clearance().carried) if request.describe else cls()
        try:
            reads = named and (catalogue.has_columns([Lettering().column]) or not name_fields(catalogue.fields()))
        except ShardsAway:
            reads = False  # The search itself refuses to go without them, or marks its answer as partial.
        return replace(basis, lettering=Lettering() if reads else None)

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(filter(None, (self.lettering, self.embedding, self.figures)))


@dataclass(frozen=True)
class Brief:
    basis: Basis
    wording: Wording
    embedding: np.ndarray | None = None
    figures: np.ndarray | None = None
    """The picture's rows of those two members."""
    description: Description | None = None
    lettered: float = 0.0
    """How surely the picture shows words."""

    @classmethod
    def of(cls, query: Query, basis: Basis, name: str | None = None, describe: str | None = None) -> Brief:
        """`name` takes the place of the query's words, and `describe` of the figures that its picture shows."""
        lettering, embedding, figures = (
            _row(query.features, member) for member in (basis.lettering, basis.embedding, basis.figures)
        )
        words = wording(name) if name else wording(query.name, lettering)
        lettered = wording(None, lettering).strength
        if figures is not None and lettering is not None:
            figures = without_trade(figures, text_of(lettering))
        if describe and basis.figures:
            return cls(basis, words, embedding, None, described(basis.figures, describe), lettered)
        return cls(basis, words, embedding, figures, None, lettered)


def _first(members: tuple[Member, ...], kind: type[Kind]) -> Kind | None:
    return next((member for member in members if isinstance(member, kind)), None)


def _row(features: Mapping[str, Any], member: Member | None) -> np.ndarray | None:
    return features[member.column][0] if member and member.column in features else None
