"""An ensemble as the kernels take it: what runs in each stage, and which columns of a pair's values it uses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from logoseek.indexer.matcher import EVIDENCE, MARK, MARK_PART, PROBE, QUERY, QUERY_PART, TRANSFORM_LENGTH, Matcher
from logoseek.indexer.member import Member
from logoseek.indexer.parts import MARK_PARTS, QUERY_PARTS
from logoseek.query.detail import Detail
from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.kernels.frames import ALIGNMENT_LENGTH
from logoseek.query.kernels.pairing import IDENTITY_AT, MOST_PAIRINGS, POSE_AT, SCORES_AT
from logoseek.query.keypoints import Keypoints
from logoseek.query.outline import Outline

Span = tuple[int, int]


@dataclass(frozen=True)
class Comparing:
    member: Member
    rows: tuple[int, int]
    """The columns of `pairs` that give its row of the query's features and of the mark's."""
    places: tuple[Span, bool, Span]
    """Where its transform is in `values`, whether that is an alignment, and where its outputs go."""
    restating: tuple[int, int, int] | None = None
    """If its transform has yet to be restated between the wholes, the sources for `frames.between_wholes`."""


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
    gate: float
    outputs: Span
    """The columns that this stage fills, beside its score."""


class Plan:
    def __init__(self, ensemble: Ensemble) -> None:
        self.parts = (1, 1) if all(member.one_row for member in ensemble.members) else (QUERY_PARTS, MARK_PARTS)
        self.pairings = MOST_PAIRINGS if ensemble.posed else self.parts[0] * self.parts[1]
        """The most for each candidate."""
        self.width = SCORES_AT + len(ensemble.stages)
        self.transform_at = POSE_AT
        """Where the last alignment is, or else the pose."""
        self.proposal_at = -1
        """Where the keypoints' transform is."""
        self._bend_at = -1
        self._between_wholes: Span | None = None
        self.detail_at = -1
        """Where the close look's results start."""
        self.relations_at = -1
        """Where a judge's log odds of each relation start."""
        self.outputs_at: dict[Member, int] = {}
        self.stages = [self._stage(stage, SCORES_AT + number) for number, stage in enumerate(ensemble.stages)]
        compared = [*self.outputs_at, *filter(None, [ensemble.posed])]
        self.stored = list({member.column: member for member in compared}.values())
        """A member for each column of features that ranking reads."""
        self.has_kernels = all(isinstance(member, Matcher) for member in self.outputs_at)

    def _stage(self, stage: Stage, score_at: int) -> Fusing:
        first = self.width
        comparing = [self._member(member) for member in stage.members if member not in self.outputs_at]
        members = np.array([self.outputs_at[member] for member in stage.members])
        weights = np.array([stage.weights.get(member, 0) for member in stage.members], np.float32)
        judge = None
        if stage.judge:
            judged, advisers = stage.judge.members, stage.judge.advisers
            evidence = [self.outputs_at[member] + EVIDENCE + n for member in judged for n in range(member.evidence)]
            widths, parameters = stage.judge.flattened()
            others_at = self._take(int(widths[-1]) - 1)[0]
            self.relations_at = others_at if widths[-1] > 1 else self.relations_at
            judge = (len(judged), len(advisers), others_at, np.array(evidence, np.int64), widths, parameters)
        return Fusing(
            comparing,
            score_at,
            stage.fusion,
            list(stage.weights),
            members,
            weights,
            judge,
            stage.gate,
            (first, self.width),
        )

    def _take(self, columns: int) -> Span:
        self.width += columns
        return self.width - columns, self.width

    def _member(self, member: Member) -> Comparing:
        out = self._take(member.outputs if isinstance(member, Matcher) else EVIDENCE)
        self.outputs_at[member], aligned = out[0], self.transform_at != POSE_AT
        if isinstance(member, Detail) and member.first_part and not member.whole:
            self.detail_at = out[0] + EVIDENCE
        if isinstance(member, Keypoints) and member.first_part and not member.whole:
            self.proposal_at, self._between_wholes = out[1] - TRANSFORM_LENGTH, None
        if member.whole or (member.first_part and isinstance(member, Keypoints)):
            return Comparing(member, (QUERY, MARK), ((IDENTITY_AT, IDENTITY_AT + TRANSFORM_LENGTH), False, out))
        if member.first_part:
            restating = None if self._between_wholes else (self.transform_at, self._bend_at, self.proposal_at)
            self._between_wholes = self._between_wholes or self._take(ALIGNMENT_LENGTH)
            return Comparing(member, (QUERY, MARK), (self._between_wholes, aligned, out), restating)
        places = (self.transform_at, self.transform_at + TRANSFORM_LENGTH), aligned, out
        if isinstance(member, Matcher) and member.aligns:
            self.transform_at, self._between_wholes = out[1] - TRANSFORM_LENGTH, None
            self._bend_at = self.transform_at - member.extras if isinstance(member, Outline) else -1
        return Comparing(member, (PROBE if member.posed else QUERY_PART, MARK_PART), places)


plan_of = lru_cache(32)(Plan)
