"""Ranks candidate marks for a batch of queries: pair their parts, then score and sieve stage by stage.

Every step is a kernel over two tables that stay on the device. `pairs` says which rows of features a pairing joins,
and `values` holds all that is known of it so far. Each query has the same number of rows, and some are empty.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logoseek.indexer import poses
from logoseek.indexer.describe import PARTS
from logoseek.indexer.matcher import DISTANCE, LOG_ODDS, MARK, PAIR_COLUMNS, TRANSFORM_LENGTH, Matcher, bits
from logoseek.indexer.member import Member, Pairs
from logoseek.query.ensemble import Ensemble
from logoseek.query.kernels.frames import BETWEEN_WHOLES
from logoseek.query.kernels.fusion import BY_JUDGE, BY_RULE, RULES
from logoseek.query.kernels.pairing import ALL_PAIRINGS, NEAREST_PAIRINGS
from logoseek.query.kernels.selection import BEST_PAIRS, GATE
from logoseek.query.plan import Comparing, Fusing, plan_of
from logoseek.query.probe import Query
from logoseek.runtime.kernel import CPU, Array, Device
from logoseek.store.features import Table

NO_MEANS = np.ones((1, 1), np.float32)


class Cut(NamedTuple):
    """What a stage's sieve keeps."""

    keep: int | None
    floor: float
    exempt_from: int = sys.maxsize
    """The candidates from this column on pass, whatever they score."""


class Scored(NamedTuple):
    """On the device, with each query's rows after the last one's."""

    pairs: Array
    values: Array


@dataclass(frozen=True)
class Ranked:
    """On the host: (queries, places, columns) tables, best first. The column MARK holds each mark's number, or -1."""

    pairs: np.ndarray
    values: np.ndarray


def cuts(ensemble: Ensemble, k: int, *, floors: bool = True, share: bool = False) -> list[Cut]:
    """Each stage's cut, in a search for the best `k`.

    For a `share` of the candidates, no cut is made after the first that keeps a fixed number. That one passes marks
    which will lose to other shares' marks, and in a later cut they could displace true survivors.
    """
    keeps = [stage.keep and max(k, stage.keep) for stage in ensemble.stages[:-1]] + [k]
    keeps[0] = keeps[0] and keeps[0] + ensemble.exempt
    every = [Cut(keep, stage.floor if floors else 0.0) for keep, stage in zip(keeps, ensemble.stages, strict=True)]
    made = next(place for place, keep in enumerate(keeps, 1) if keep) if share else len(every)
    return every[:made] + [Cut(None, 0.0)] * (len(every) - made)


def rank(ranker: Ranker, candidates: Array, cuts: Sequence[Cut]) -> Ranked:
    """`candidates` is (queries, n): the marks' places in the ranker's table, or -1."""
    scored, marks = ranker.pair(candidates), candidates.shape[1]
    for stage, cut in zip(ranker.plan.stages, cuts, strict=True):
        ranker.compare(passed := ranker.gate(scored, stage), stage.comparing)
        ranker.fuse(passed, stage)
        scored, marks = sieve(scored, (len(candidates), marks), stage.score_at, cut, ranker.device)
    pairs, values = (table.reshape(len(candidates), marks, -1) for table in ranker.device.download(*scored))
    if ranker.marks.numbers is not None:
        pairs[..., MARK] = np.append(ranker.marks.numbers, -1)[pairs[..., MARK]]
    return Ranked(pairs, values)


def merge(shares: Sequence[Ranked], ensemble: Ensemble, cuts: Sequence[Cut]) -> Ranked:
    """What ranking all the candidates at once would give, from shares of them that were ranked apart."""
    pairs, values = np.hstack([share.pairs for share in shares]), np.hstack([share.values for share in shares])
    queries, marks, _ = pairs.shape
    scored = Scored(pairs.reshape(queries * marks, -1), values.reshape(queries * marks, -1))
    for stage, cut in zip(plan_of(ensemble).stages, cuts, strict=True):
        scored, marks = sieve(scored, (queries, marks), stage.score_at, cut, CPU)
    return Ranked(*(table.reshape(queries, marks, -1) for table in scored))


def sieve(scored: Scored, shape: tuple[int, int], score_at: int, cut: Cut, device: Device) -> tuple[Scored, int]:
    """The best pairing of each query's best marks, and how many places a query now has. `shape` is queries by marks."""
    queries, keep = shape[0], min(shape[1], cut.keep or shape[1])
    kept = _blank(queries * keep, scored.values.shape[1], device)
    device.run(
        BEST_PAIRS, queries, tuple(scored), score_at, (cut.floor, cut.exempt_from), device.empty(shape, np.int64), *kept
    )
    return kept, keep


def on_device(table: Table, device: Device) -> Table:
    columns = {name: device.upload(bits(rows)) for name, rows in table.columns.items()}
    return Table(device.upload(table.starts), columns, table.numbers)


def _blank(rows: int, width: int, device: Device) -> Scored:
    return Scored(device.empty((rows, PAIR_COLUMNS), np.int64), device.empty((rows, width), np.float32))


class Ranker:
    """The steps of ranking, for a batch of queries and a table of marks that is on the device.

    `reference` is a sample of the collection, on the host, for an ensemble that takes statistics over one.
    """

    def __init__(
        self, queries: Sequence[Query], marks: Table, ensemble: Ensemble, device: Device, reference: Table | None = None
    ) -> None:
        self.marks, self.plan, self.device = marks, plan_of(ensemble), device
        self._queries, self._posed, self._reference = queries, ensemble.posed, reference
        self._starts = device.upload(np.cumsum([0, *(len(query.boxes) for query in queries)]))
        self._boxes = device.upload(np.concatenate([query.boxes for query in queries]))
        self._features = {
            column: device.upload(bits(np.concatenate([query.features[column] for query in queries])))
            for column in (member.column for member in self.plan.stored)
        }

    def pair(self, candidates: Array) -> Scored:
        device, plan, posed = self.device, self.plan, self._posed
        scored = _blank(candidates.size * plan.pairings, plan.width, device)
        tables = (candidates, self._starts, self.marks.starts, (self._boxes, self.marks.columns[PARTS]), *scored)
        if posed:
            layouts = self._features[posed.column], self.marks.columns[posed.column]
            device.run(NEAREST_PAIRINGS, candidates.size, tables, *layouts, device.constant(poses.PENALTIES))
        else:
            device.run(ALL_PAIRINGS, candidates.size, tables, *plan.parts)
        return scored

    def gate(self, scored: Scored, stage: Fusing) -> Scored:
        """The same values, with only the pairs that the stage is to score."""
        if not stage.gate:
            return scored
        passed = self.device.empty(scored.pairs.shape, np.int64)
        self.device.run(GATE, len(passed), tuple(scored), stage.score_at - 1, stage.gate, stage.outputs, passed)
        return Scored(passed, scored.values)

    def compare(self, scored: Scored, steps: Sequence[Comparing]) -> None:
        for step in steps:
            member, features = step.member, (self._features[step.member.column], self.marks.columns[step.member.column])
            if member.needs_collection and self._reference:
                member = member.fitted(self._reference.wholes(member))
            if step.restating:
                self.device.run(BETWEEN_WHOLES, len(scored.pairs), *scored, step.restating, step.places[0][0])
            if isinstance(member, Matcher):
                options = self.device.constant(member.options)
                self.device.run(member.kernel, len(scored.pairs), *features, options, *scored, *step.rows, *step.places)
            else:
                _compare_in_python(member, features, scored, step)

    def fuse(self, scored: Scored, stage: Fusing) -> None:
        constant = self.device.constant
        arguments = (len(scored.pairs), *scored, stage.score_at, constant(stage.members), constant(stage.weights))
        if stage.judge:
            self.device.run(BY_JUDGE, *arguments, (*stage.judge[:3], *map(constant, stage.judge[3:])))
        else:
            means = self._mean_distances(stage) if stage.rule == "adaptive" else constant(NO_MEANS)
            self.device.run(BY_RULE, *arguments, RULES.index(stage.rule), means)

    def _mean_distances(self, stage: Fusing) -> Array:
        """(queries, members): from each whole query to the whole marks of the reference."""
        assert self._reference
        means = []
        for member in stage.weighted:
            queries = np.array([query.features[member.column][0] for query in self._queries])
            marks = self._reference.wholes(member)
            query_rows, mark_rows = np.indices((len(queries), len(marks))).reshape(2, -1)
            pairs = Pairs(queries, marks, query_rows, mark_rows, poses.TRANSFORMS[0 * query_rows])
            fitted = member.fitted(marks)
            scores = fitted.scores(pairs, self.device) if isinstance(fitted, Matcher) else fitted.scores(pairs)
            means.append(scores[:, DISTANCE].reshape(len(queries), -1).mean(1))
        return self.device.upload(np.column_stack(means).clip(1e-9).astype(np.float32))


def _compare_in_python(member: Member, features: tuple[Array, Array], scored: Scored, step: Comparing) -> None:
    """A member with no kernel reads the tables as NumPy arrays, so its ensemble is ranked on the CPU."""
    (transform_at, _), aligned, (out_at, _) = step.places
    if len(rows := np.flatnonzero(scored.pairs[:, MARK] >= 0)):
        queries, marks = (table.view(member.dtype) for table in features)
        query_rows, mark_rows = (scored.pairs[rows, column] for column in step.rows)
        transforms = scored.values[rows, transform_at : transform_at + TRANSFORM_LENGTH]
        scores = member.scores(Pairs(queries, marks, query_rows, mark_rows, transforms, aligned))
        scored.values[rows, out_at : out_at + LOG_ODDS] = scores
