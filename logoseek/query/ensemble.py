"""Ensembles as data: shortlists gather candidates, then stages score and sieve them in turn."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer.describe import BOXES
from logoseek.indexer.member import Member, Signature
from logoseek.query.judge import Judge
from logoseek.query.kernels.fusion import RULES
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE
from logoseek.store.features import Column, Table


@dataclass(frozen=True, eq=False)
class Shortlist:
    """One FAISS index. Its members' vectors stand side by side, so its distance is a weighted sum of theirs."""

    weights: Mapping[Signature, float]
    size: int = 200
    """How many marks it gives."""
    least: int | None = None
    """If set, it gives only those within reach of the nearest, but at least so many."""

    def __post_init__(self) -> None:
        _check_weights(self.weights)
        for member in self.weights:
            if not isinstance(member, Signature):
                raise UsageError(f"{member.name} has no fixed-length signature, so it cannot make a shortlist")
        if len({member.one_row for member in self.weights}) != 1 or self.size < 1:
            raise UsageError("a shortlist needs a size, and members that all describe parts or all describe the whole")
        if self.local and len(self.weights) > 1:
            raise UsageError("local features need a shortlist of their own")

    @property
    def members(self) -> tuple[Signature, ...]:
        return tuple(self.weights)

    @cached_property
    def key(self) -> str:
        return _digest(sorted((member.column, repr(member), float(weight)) for member, weight in self.weights.items()))

    @cached_property
    def posed(self) -> bool:
        return any(member.by_pose for member in self.weights)

    @cached_property
    def local(self) -> bool:
        """Whether marks get here by the votes of local features. Those marks always pass the first sieve."""
        return any(member.local for member in self.weights)

    @cached_property
    def dims(self) -> int:
        return self.vectors({m.column: np.ones((1, m.width), m.dtype) for m in self.members}).shape[1]

    def vectors(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.hstack([self.scaled(member, features[member.column]) for member in self.members])

    def owners(self, table: Table) -> np.ndarray:
        """The mark that each of a table's vectors belongs to."""
        member = self.members[0]
        return table.owners(member).repeat(member.counts(table.columns[member.column]))

    def scaled(self, member: Signature, features: np.ndarray) -> np.ndarray:
        return member.vectors(features).astype(np.float32, copy=False) * np.float32(self.weights[member] ** 0.5)


@dataclass(frozen=True, eq=False)
class Stage:
    """Members that score in parallel, and a sieve on their fused score."""

    weights: Mapping[Member, float] = field(default_factory=dict)
    fusion: str = "product"
    keep: int | None = None
    """Pass this many marks on, or as many as the search asks for if that is more."""
    floor: float = 0.0
    """Drop marks whose fused score is lower."""
    judge: Judge | None = None
    """Fuse by a fitted network. The weighted members' product then multiplies the odds that it gives."""
    gate: float = 0.0
    """A mark that scored lower in the stage before skips this one, and keeps that score."""

    def __post_init__(self) -> None:
        _check_weights(self.weights)
        if self.fusion not in RULES:
            raise UsageError(f"fusion is one of {', '.join(RULES)}, not {self.fusion!r}")
        if not self.members or (self.keep is not None and self.keep < 1):
            raise UsageError("a stage needs at least one member, and keeps at least one mark")
        if self.judge and self.fusion != "product":
            raise UsageError("a stage with a judge fuses its other members by the product rule")

    @cached_property
    def members(self) -> tuple[Member, ...]:
        return tuple(
            dict.fromkeys([*((*self.judge.members, *self.judge.advisers) if self.judge else ()), *self.weights])
        )


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The last stage's fused score is the result. With no shortlist, every mark goes through the first stage."""

    name: str
    stages: Sequence[Stage]
    shortlists: Sequence[Shortlist] = ()
    similar_at: float = SIMILAR_SCORE
    match_at: float = MATCH_SCORE
    """The fused scores at which the verdicts begin. Scores are stretched so that these land on the common scale."""
    carried: tuple[Member, ...] = ()
    """Members that are described and stored, but not ranked by. With any, a search is made on grounds."""

    def __post_init__(self) -> None:
        if not self.stages:
            raise UsageError("an ensemble needs at least one stage")
        if self.stages[0].gate:
            raise UsageError("the first stage can have no gate")
        if any(each.local for each in self.shortlists[:-1]):
            raise UsageError("a shortlist of local features comes last")
        if not 0 < self.similar_at < self.match_at < 1:
            raise UsageError("an ensemble needs 0 < similar_at < match_at < 1")

    @cached_property
    def members(self) -> tuple[Member, ...]:
        """One member for each column of features that the ensemble reads."""
        groups: list[Shortlist | Stage] = [*self.shortlists, *self.stages]
        every = (*(member for group in groups for member in group.members), *self.carried)
        return tuple({member.column: member for member in every}.values())

    @cached_property
    def bare(self) -> Ensemble:
        """The same, with nothing carried."""
        return replace(self, carried=()) if self.carried else self

    @property
    def columns(self) -> list[Column]:
        return [BOXES, *self.members]

    @cached_property
    def posed(self) -> Signature | None:
        """The member that chooses which parts to pair, and in what pose."""
        return next((m for m in self.members if m.by_pose and isinstance(m, Signature)), None)

    @cached_property
    def wide(self) -> Ensemble:
        """The same, with shortlists that are never narrowed."""
        return replace(self, shortlists=[replace(each, least=None) for each in self.shortlists])

    @cached_property
    def exempt(self) -> int:
        """How many of a query's last candidates pass the first sieve whatever they score."""
        return sum(each.size for each in self.shortlists if each.local and len(self.stages) > 1)

    @cached_property
    def needs_collection(self) -> bool:
        """Whether a pair's score depends on what else is indexed."""
        return any(s.fusion == "adaptive" or any(m.needs_collection for m in s.members) for s in self.stages)

    @cached_property
    def key(self) -> str:
        judges = [stage.judge.digest for stage in self.stages if stage.judge]
        return _digest((repr(self), [member.column for member in self.members], judges))

    def calibrated(self, fused: np.ndarray) -> np.ndarray:
        return np.interp(fused, (0, self.similar_at, self.match_at, 1), (0, SIMILAR_SCORE, MATCH_SCORE, 1))


def _check_weights(weights: Mapping) -> None:
    for member, weight in weights.items():
        if not isinstance(member, Member):
            raise UsageError(f"{member!r} is not a member")
        if isinstance(weight, bool) or not isinstance(weight, int | float) or not 0 < weight < np.inf:
            raise UsageError(f"the weight of {member.name} must be a positive number, not {weight!r}")


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
