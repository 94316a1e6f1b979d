"""What the judges learn from: every member's outputs for the trials' real candidates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from logoseek.indexer import colour
from logoseek.indexer.describe import describe_mark
from logoseek.indexer.matcher import DISTANCE, EVIDENCE, MARK, SIMILARITY
from logoseek.indexer.network import Network
from logoseek.indexer.outline import LENGTH_AT, SHARE_AT
from logoseek.indexer.picture import Picture
from logoseek.query import presets
from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.judge import Judge
from logoseek.query.plan import plan_of
from logoseek.query.probe import describe_query
from logoseek.query.rank import Ranker, cuts, on_device, sieve
from logoseek.query.shortlist import shortlist
from logoseek.runtime.kernel import CPU
from logoseek.store.features import Table
from logoseek.store.vectors import plan
from logoseek.store.vectors.exact import Rows
from logoseek.store.vectors.inverted import Inverted, InvertedSearch
from training import cases, trials
from training.trials import Trial

TWIN_DISTANCE, PLAIN_TWIN_DISTANCE, INTRICATE_LENGTH = 0.06, 0.015, 110
SIEVE_CANDIDATES, BATCH, TRAINING_ROWS = 32, 250, 40_000
RIGHT, WRONG, SIBLING, RELATED, EMPTY = range(5)
"""What a candidate is to its query. A sibling is a match that should not come first; a related mark may be either."""

UNJUDGED = Ensemble(
    "unjudged",
    [
        Stage(dict.fromkeys(presets.SIEVE.members, 1), keep=presets.DEFAULT.stages[0].keep),
        Stage(dict.fromkeys([*presets.CLOSE.members, colour.QUICK], 1)),
    ],
    presets.SHORTLISTS,
)
"""The default preset's members, with nothing that has yet to be fitted."""


@dataclass(frozen=True)
class Examples:
    """A row for each query, and a column for each candidate."""

    values: np.ndarray
    truth: np.ndarray
    kinds: np.ndarray
    labels: np.ndarray

    def inputs(self, judge: Judge) -> np.ndarray:
        return judge_inputs(judge, self.values)

    @property
    def colours(self) -> np.ndarray:
        return np.log(self.values[..., plan_of(UNJUDGED).outputs_at[colour.QUICK] + SIMILARITY].clip(1e-3))

    def only(self, candidates: np.ndarray) -> Examples:
        return replace(self, truth=np.where(candidates, self.truth, EMPTY))


def judge_inputs(judge: Judge, values: np.ndarray) -> np.ndarray:
    """What `fusion.by_judge` gives the network, for each row of `values`."""
    outputs = [(member, values[..., plan_of(UNJUDGED).outputs_at[member] :]) for member in judge.members]
    distances = [np.sqrt(own[..., [DISTANCE]].clip(0)) for _, own in outputs]
    evidence = [own[..., EVIDENCE : EVIDENCE + member.evidence] for member, own in outputs]
    return np.concatenate(distances + evidence, axis=-1)


def _describe(trial: Trial):
    picture = Picture.from_bytes(trial.png)
    return describe_mark(picture, UNJUDGED.members) if trial.kind == trials.MARK else describe_query(picture, UNJUDGED)


def twins_among(marks: Sequence[Trial], features: Sequence[dict[str, bytes]]) -> dict[int, set[int]]:
    """Icon sets repeat each other. A mark that is, or holds, the double of another is neither right nor wrong."""
    table = Table.of([presets.LAYOUT, presets.OUTLINE], features)
    (layouts, outlines), parts = table.columns.values(), np.diff(table.starts)
    labels, framed = (
        np.array([mark.label for mark in marks]),
        np.array([mark.family_kind == trials.FRAMED for mark in marks]),
    )
    counted = ((outlines[:, LENGTH_AT] > INTRICATE_LENGTH) | (outlines[:, SHARE_AT] == 255)) & ~framed.repeat(parts)
    vectors, owners, twins = presets.LAYOUT.vectors(layouts)[:, :-1], labels.repeat(parts)[counted], defaultdict(set)
    limits = np.where(outlines[counted, LENGTH_AT] > INTRICATE_LENGTH, TWIN_DISTANCE, PLAIN_TWIN_DISTANCE)
    wholes, rows = vectors[table.starts[:-1]], 2 * vectors[counted].T
    for mark, row in (
        (mark, row) for mark, whole in enumerate(wholes) for row in np.flatnonzero(whole @ rows > 1 - limits)
    ):
        twins[labels[mark]].add(owners[row])
        twins[owners[row]].add(labels[mark])
    return twins


class Bench:
    """The trials, described and shortlisted."""

    def __init__(self, made: list[Trial], jobs: int) -> None:
        described = list(zip(made, cases.in_parallel(_describe, made, jobs), strict=True))
        self.marks, features = zip(*(pair for pair in described if pair[0].kind == trials.MARK), strict=True)
        self.trials, self.queries = zip(*(pair for pair in described if pair[0].kind != trials.MARK), strict=True)
        self.gallery = Table.of(UNJUDGED.columns, features)
        self.candidates, self.twins = self._shortlists(), twins_among(self.marks, features)

    def _shortlists(self) -> np.ndarray:
        searches, rng = {}, np.random.default_rng(0)
        for each, effort in zip(UNJUDGED.shortlists, (plan.SIGNATURES, plan.LOCAL_FEATURES), strict=True):
            rows = Rows(each.vectors(self.gallery.columns), each.owners(self.gallery))
            inverted = Inverted.train(rng.permutation(rows.vectors)[:TRAINING_ROWS], effort.list_count(len(rows)))
            inverted.add(rows)
            searches[each] = InvertedSearch(inverted, np.ones(len(self.marks), bool), 1, effort)
        return shortlist(
            self.queries, lambda each, *asked: searches[each].search(*asked, CPU), UNJUDGED, 1, CPU
        ).numbers

    def _truth(self, trial: Trial, number: int) -> int:
        if number < 0:
            return EMPTY
        mark = self.marks[number]
        if mark.label == trial.label:
            return RIGHT
        if mark.family == trial.family >= 0:
            return {trials.SIBLINGS: SIBLING, trials.FRAMED: WRONG}.get(mark.family_kind, RELATED)
        return EMPTY if mark.label in self.twins.get(trial.label, ()) else WRONG

    def examples(self, sieving: Network | None = None) -> Examples:
        """The pairs that the first stage sees or, given that stage's network, those that it passes on."""
        gallery, tables, numbers = on_device(self.gallery, CPU), [], []
        for start in range(0, len(self.queries), BATCH):
            ranker = Ranker(self.queries[start : start + BATCH], gallery, UNJUDGED, CPU)
            candidates = CPU.upload(self.candidates[start : start + BATCH, : None if sieving else SIEVE_CANDIDATES])
            scored, (first, last) = ranker.pair(candidates), ranker.plan.stages
            ranker.compare(scored, first.comparing)
            if sieving:
                filled = scored.pairs[:, MARK] >= 0
                log_odds = sieving(judge_inputs(presets.SIEVE, scored.values[filled]))[:, 0]
                scored.values[filled, first.score_at] = 1 / (1 + np.exp(-log_odds / 4))
                cut = cuts(UNJUDGED, 1)[0]._replace(exempt_from=candidates.shape[1] - UNJUDGED.exempt)
                scored, _ = sieve(scored, candidates.shape, first.score_at, cut, CPU)
                ranker.compare(scored, last.comparing)
            numbers.append(scored.pairs[:, MARK].reshape(len(candidates), -1))
            values = scored.values[:, : (last if sieving else first).outputs[1]].reshape(*numbers[-1].shape, -1)
            tables.append(np.where(numbers[-1][..., None] < 0, 0, values))
        truth = [
            [self._truth(trial, n) for n in row]
            for trial, row in zip(self.trials, np.concatenate(numbers).tolist(), strict=True)
        ]
        kinds, labels = zip(
            *((trial.kind, trial.label if trial.family < 0 else trial.family) for trial in self.trials), strict=True
        )
        return Examples(np.concatenate(tables), np.array(truth), np.array(kinds), np.array(labels))
