"""Ranks a batch of described queries against a collection: shortlist, pair parts, then score and sieve by stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from logoseek.indexer import poses
from logoseek.indexer.member import Device, Member, Outcome, Pairs
from logoseek.query.collection import Collection
from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.evidence import comparisons
from logoseek.query.fusion import adaptive_rule, product_rule, sum_rule
from logoseek.query.pairing import all_pairings, best_pairings
from logoseek.query.probe import Query, by_pose, finish
from logoseek.query.shortlist import candidates
from logoseek.query.tables import BOXES, Tables
from logoseek.results import Comparison

REFERENCE_MARKS = 1000
"""Statistics "over the collection" are taken over at most this many of its marks."""
PAIRS_AT_ONCE = 50_000

Ranking = list[tuple[int, Comparison]]


@dataclass(frozen=True)
class Links:
    """Pairings of a query's part with a mark's part, and what is known of each so far."""

    places: np.ndarray
    """(5, n): the query, mark number, query part, probe and mark part."""
    transforms: np.ndarray
    aligned: bool = False
    outcomes: dict[Member, Outcome] = field(default_factory=dict)
    scores: tuple[np.ndarray, ...] = ()
    """The fused score of each stage that has run."""

    @property
    def query(self) -> np.ndarray:
        return self.places[0]

    @property
    def number(self) -> np.ndarray:
        return self.places[1]

    def take(self, rows: np.ndarray) -> Links:
        outcomes = {
            member: Outcome(outcome.distances[rows], None if outcome.evidence is None else outcome.evidence[rows])
            for member, outcome in self.outcomes.items()
        }
        scores = tuple(scores[rows] for scores in self.scores)
        return Links(self.places[:, rows], self.transforms[rows], self.aligned, outcomes, scores)


@dataclass(frozen=True)
class Cut:
    """The arguments of one stage's sieve."""

    keep: int | None
    floor: float


def rank(
    queries: Sequence[Query],
    collection: Collection,
    ensemble: Ensemble,
    *,
    k: int,
    device: Device = "cpu",
    among: np.ndarray | None = None,
) -> list[Ranking]:
    """Each query's best `k` marks. With `among`, exactly those marks are scored and none is dropped by a floor."""
    if not queries:
        return []
    finish(queries, ensemble)
    numbers = [among] * len(queries) if among is not None else candidates(queries, collection, ensemble, k)
    batches = sieved(queries, numbers, collection, ensemble, cuts(ensemble, k, floors=among is None), device)
    return [ranking for ranker, links in batches for ranking in ranker.report(links)]


def cuts(ensemble: Ensemble, k: int, *, floors: bool) -> list[Cut]:
    keeps = [stage.keep and max(k, stage.keep) for stage in ensemble.stages[:-1]] + [k]
    return [Cut(keep, stage.floor if floors else 0.0) for keep, stage in zip(keeps, ensemble.stages, strict=True)]


def queries_at_once(numbers: Sequence[np.ndarray]) -> int:
    return max(1, PAIRS_AT_ONCE // max(1, *map(len, numbers)))


def sieved(
    queries: Sequence[Query],
    numbers: Sequence[np.ndarray],
    collection: Collection,
    ensemble: Ensemble,
    cuts: Sequence[Cut],
    device: Device,
) -> Iterator[tuple[Ranker, Links]]:
    """What is left of each query's candidates after the last stage, for a run of queries at a time."""
    step = queries_at_once(numbers)
    for start in range(0, len(queries), step):
        ranker = Ranker(queries[start : start + step], collection, ensemble, device)
        links = ranker.pair(numbers[start : start + step])
        for stage, cut in zip(ensemble.stages, cuts, strict=True):
            links = sieve(ranker.score(links, stage), cut.keep, cut.floor)
        yield ranker, links


def sieve(links: Links, keep: int | None, floor: float) -> Links:
    """Each mark's best pairing, for each query's best `keep` marks, best first."""
    score = links.scores[-1]
    order = np.lexsort((-score, links.number, links.query))
    first = np.ones(len(order), bool)
    first[1:] = (links.places[:2, order[1:]] != links.places[:2, order[:-1]]).any(0)
    order = order[first & (score[order] >= floor)]
    order = order[np.lexsort((-score[order], links.query[order]))]
    if keep is not None:
        query = links.query[order]
        order = order[np.arange(len(order)) - np.searchsorted(query, query) < keep]
    return links.take(order)


class Ranker:
    """The steps of ranking, for one batch of queries."""

    def __init__(self, queries: Sequence[Query], collection: Collection, ensemble: Ensemble, device: Device) -> None:
        self._queries, self._collection, self._ensemble, self._device = queries, collection, ensemble, device
        self._tables = Tables(collection, device)
        self._parts = np.array([len(query.boxes) for query in queries])
        self._part_starts = np.concatenate([[0], np.cumsum(self._parts)])
        self._probe_starts = self._part_starts + (poses.POSES - 1) * np.arange(len(queries) + 1)

    def pair(self, numbers: Sequence[np.ndarray]) -> Links:
        """The pairings to try for each query's candidate marks."""
        query = np.repeat(np.arange(len(numbers)), [len(some) for some in numbers])
        number = np.concatenate(numbers).astype(np.int64, copy=False)
        if member := self._ensemble.posed:
            rows, starts, counts = self._tables.rows(member, number)
            scale = float(member.vectors(np.ones((1, member.width), member.dtype))[0, 0]) ** 2
            found, turns = best_pairings(self._features(member), self._probe_starts, rows, starts, counts, query, scale)
            candidate, probe, mark_part = found.T
            part = np.maximum(probe - (poses.POSES - 1), 0)
        elif all(member.whole for member in self._ensemble.members):
            candidate = np.arange(len(query))
            part = probe = mark_part = turns = np.zeros(len(query), np.int64)
        else:
            candidate, part, mark_part = all_pairings(self._parts[query], self._tables.rows(BOXES, number)[2]).T
            probe = turns = np.zeros(len(candidate), np.int64)
        places = np.array([query[candidate], number[candidate], part, probe, mark_part])
        return Links(places, poses.transforms(turns, probe // poses.TURNS == 1))

    def measure(self, links: Links, members: Sequence[Member]) -> Links:
        """Run the members that have not run yet. One that aligns passes its transforms on to those after it."""
        for member in members:
            if member not in links.outcomes:
                outcome = self._compare(member, links)
                links = replace(links, outcomes=links.outcomes | {member: outcome})
                if outcome.transforms is not None:
                    links = replace(links, transforms=outcome.transforms, aligned=True)
        return links

    def score(self, links: Links, stage: Stage) -> Links:
        if len(links.query) == 0:
            return replace(links, scores=(*links.scores, np.empty(0)))
        links = self.measure(links, stage.members)
        return replace(links, scores=(*links.scores, self._fuse(links, stage)))

    def report(self, links: Links) -> list[Ranking]:
        rankings: list[Ranking] = [[] for _ in self._queries]
        if len(links.query) == 0:
            return rankings
        query, number, part, _, mark_part = links.places
        boxes, starts, _ = self._tables.rows(BOXES, number)
        found = comparisons(
            self._ensemble.calibrated(links.scores[-1]),
            {member.name: member.similarities(outcome.distances) for member, outcome in links.outcomes.items()},
            links.transforms,
            np.concatenate([query.boxes for query in self._queries])[self._part_starts[query] + part],
            boxes[starts + mark_part],
        )
        for owner, mark, comparison in zip(query.tolist(), number.tolist(), found, strict=True):
            rankings[owner].append((mark, comparison))
        return rankings

    def _features(self, member: Member) -> np.ndarray:
        return np.concatenate([query.features[member.column] for query in self._queries])

    def _compare(self, member: Member, links: Links) -> Outcome:
        query, number, part, probe, mark_part = links.places
        if member.needs_collection:
            rows, starts, _ = self._tables.rows(member, self._collection.sample(REFERENCE_MARKS), on_host=True)
            member = member.fitted(rows[starts])
        marks, starts, _ = self._tables.rows(member, number)
        if member.whole:
            identity = np.repeat(poses.TRANSFORMS[:1], len(query), axis=0)
            outcome = member.compare(Pairs(self._features(member), marks, query, starts, identity, False, self._device))
            return replace(outcome, transforms=None)
        rows = self._probe_starts[query] + probe if by_pose(member) else self._part_starts[query] + part
        features = self._features(member)
        return member.compare(
            Pairs(features, marks, rows, starts + mark_part, links.transforms, links.aligned, self._device)
        )

    def _fuse(self, links: Links, stage: Stage) -> np.ndarray:
        if stage.judge and not stage.weights:
            return stage.judge.score(links.outcomes, 1.0)
        weights = np.array(list(stage.weights.values()), float)
        distances = [links.outcomes[member].distances for member in stage.weights]
        if stage.fusion == "adaptive":
            means = np.array([self._mean_distances(member)[links.query] for member in stage.weights])
            return adaptive_rule(np.array(distances), means, weights)
        similarities = np.array([m.similarities(d) for m, d in zip(stage.weights, distances, strict=True)])
        if stage.fusion == "sum":
            return sum_rule(similarities, weights)
        product = product_rule(similarities, weights)
        return stage.judge.score(links.outcomes, product) if stage.judge else product

    def _mean_distances(self, member: Member) -> np.ndarray:
        """From each whole query to the collection's whole marks."""
        sample = self._collection.sample(REFERENCE_MARKS)
        places = np.zeros((5, len(self._queries) * len(sample)), np.int64)
        places[0], places[1] = (
            np.repeat(np.arange(len(self._queries)), len(sample)),
            np.tile(sample, len(self._queries)),
        )
        links = Links(places, poses.TRANSFORMS[places[3]])
        return self._compare(member, links).distances.reshape(len(self._queries), -1).mean(1)
