"""Retrieval figures and a suggested threshold, from queries whose right answers are known."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from logoseek.errors import LogoseekError, UsageError
from logoseek.evaluation import metrics
from logoseek.evaluation.contenders import DEPTH, Preset, contenders
from logoseek.ingest.table import read_table
from logoseek.store.marks import Progress, no_progress

if TYPE_CHECKING:
    from logoseek.index import Index

FALSE_RATE = 0.01


@dataclass(frozen=True)
class Retrieval:
    """One preset on the labelled queries. Only the threshold counts the queries that have no right mark."""

    preset: str
    top: dict[int, float]
    mean_average_precision: float
    normalised_average_rank: float
    threshold: metrics.Threshold | None
    right_scores: list[float]
    """For each query that has right marks, the best score among them; 0 if none was found."""
    wrong_scores: list[float]
    """For each query, the best score of a wrong mark."""
    failures: dict[str, str]
    """The queries that could not be read, which no figure counts, with the reasons."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def read_labels(path: str | os.PathLike[str]) -> dict[str, set[str]]:
    """Each query's right marks, from a table with a row for each `file` and `id`. Paths start at the table's folder.

    An empty id says that the index holds no right mark for that file.
    """
    table = read_table(path)
    labels: dict[str, set[str]] = {}
    for row in table.rows:
        if not row.file:
            raise UsageError(f"{path}: {row.place} names no file")
        right = labels.setdefault(str(table.path.parent / row.file.replace("\\", "/")), set())
        if row.id:
            right.add(row.id)
    if not any(labels.values()):
        raise UsageError(f"{path}: no row has an id; head the column of right marks 'id'")
    return labels


def run_labelled(
    index: Index,
    labels: Mapping[str, Collection[str]],
    presets: Iterable[Preset] = ("default",),
    *,
    depth: int = DEPTH,
    false_rate: float = FALSE_RATE,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> list[Retrieval]:
    """`labels` gives the ids of the right marks for each query's file."""
    ensembles = contenders(presets, depth)
    for query, ids in labels.items():
        if unknown := sorted(id for id in ids if id not in index):
            raise UsageError(f"{query}: the index has no mark with the id {unknown[0]!r}")
    # One hit more than any query has right marks, so that a wrong one is always seen.
    depth = max([depth, *(len(ids) + 1 for ids in labels.values())])
    retrievals, done, marks = [], 0, len(index)
    for ensemble in ensembles:
        ranks, right, wrong, failures = [], [], [], {}
        results = index.iter_search(list(labels), depth, preset=ensemble, jobs=jobs)
        for (query, ids), hits in zip(labels.items(), results, strict=True):
            progress("Searching", done := done + 1, len(ensembles) * len(labels))
            if isinstance(hits, LogoseekError):
                failures[query] = str(hits)
                continue
            wrong.append(max((hit.score for hit in hits if hit.id not in ids), default=0.0))
            if ids:
                right.append(max((hit.score for hit in hits if hit.id in ids), default=0.0))
                ranks.append([metrics.rank_of(id, hits) for id in set(ids)])
        if not ranks:
            cause = next((f"; {query}: {error}" for query, error in failures.items()), "")
            raise UsageError(f"no query that has a right mark could be searched{cause}")
        retrievals.append(
            Retrieval(
                ensemble.name,
                {k: metrics.top([min(some) for some in ranks], k) for k in metrics.TOP},
                fmean(map(metrics.average_precision, ranks)),
                fmean(metrics.normalised_average_rank(some, marks) for some in ranks),
                metrics.suggest_threshold(right, wrong, false_rate),
                right,
                wrong,
                failures,
            )
        )
    return retrievals
