"""An ensemble as the kernels take it: what runs in each stage, and which columns of a pair's values it uses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from logoseek.indexer.matcher import EVIDENCE, MARK, MARK_PART, PROBE, QUERY, QUERY_PART, Matcher
from logoseek.indexer.member import Member
from logoseek.indexer.parts import MARK_PARTS, QUERY_PARTS
from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.kernels.pairing import IDENTITY_AT, MOST_PAIRINGS, POSE_AT, SCORES_AT


@dataclass(frozen=True)
class Comparing:
    member: Member
    rows: tuple[int, int]
    """The columns of `pairs` that give its row of the query's features and of the mark's."""
    places: tuple[int, bool, int]
    """Where its transform starts in `values`, whether that is an alignment, and where its outputs start."""


@dataclass(frozen=True)
class Fusing:
    comparing: list[Comparing]
    """The stage's members that no earlier stage has run."""
    score_at: int
    rule: str
    weighted: list[Member]
    members: np.ndarray
    """Where each member's outputs start."""
    weights: np.ndarray
    judge: tuple | None
    """The last argument of `fusion.by_judge`."""


class Plan:
    def __init__(self, ensemble: Ensemble) -> None:
        self.parts = (1, 1) if all(member.whole for member in ensemble.members) else (QUERY_PARTS, MARK_PARTS)
        self.pairings = MOST_PAIRINGS if ensemble.posed else self.parts[0] * self.parts[1]
        """The most for each candidate."""
        self.width = SCORES_AT + len(ensemble.stages)
        self.transform_at = POSE_AT
        """Where the last alignment is, or else the pose."""
        self.outputs_at: dict[Member, int] = {}
        self.stages = [self._stage(stage, SCORES_AT + number) for number, stage in enumerate(ensemble.stages)]
        compared = [*self.outputs_at, *filter(None, [ensemble.posed])]
        self.stored = list({member.column: member for member in compared}.values())
        """A member for each column of features that ranking reads."""
        self.has_kernels = all(isinstance(member, Matcher) for member in self.outputs_at)

    def _stage(self, stage: Stage, score_at: int) -> Fusing:
        comparing = [self._member(member) for member in stage.members if member not in self.outputs_at]
        members = np.array([self.outputs_at[member] for member in stage.members])
        weights = np.array([stage.weights.get(member, 0) for member in stage.members], np.float32)
        judge = None
        if stage.judge:
            judged, advisers = stage.judge.members, stage.judge.advisers
            evidence = [self.outputs_at[member] + EVIDENCE + n for member in judged for n in range(member.evidence)]
            judge = (len(judged), len(advisers), np.array(evidence, np.int64), *stage.judge.flattened())
        return Fusing(comparing, score_at, stage.fusion, list(stage.weights), members, weights, judge)

    def _member(self, member: Member) -> Comparing:
        at = self.outputs_at[member] = self.width
        self.width += member.outputs if isinstance(member, Matcher) else EVIDENCE
        if member.whole:
            return Comparing(member, (QUERY, MARK), (IDENTITY_AT, False, at))
        places = self.transform_at, self.transform_at != POSE_AT, at
        if isinstance(member, Matcher) and member.aligns:
            self.transform_at = at + EVIDENCE + member.evidence
        return Comparing(member, (PROBE if member.posed else QUERY_PART, MARK_PART), places)


plan_of = lru_cache(32)(Plan)
