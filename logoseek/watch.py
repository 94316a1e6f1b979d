"""Checks a batch of new filings against an index of one's own marks."""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import tee
from typing import TYPE_CHECKING, Any

from logoseek.errors import LogoseekError
from logoseek.index import Index
from logoseek.indexer.wordmark import is_drawn
from logoseek.ingest import Notice, Report, Table, add_files
from logoseek.names import name_of
from logoseek.query.probe import Named
from logoseek.results import Hit
from logoseek.store.marks import Mark, Progress, no_progress

if TYPE_CHECKING:
    from logoseek.index import Preset

ALERT_SCORE = 0.6
"""Higher than `similar`, since nearly every filing is similar to something in a large portfolio."""
MARKS_A_FILING = 20


@dataclass(frozen=True)
class Alert:
    filing: Mark
    hit: Hit
    """The watched mark, as a search with the filing finds it."""


@dataclass(frozen=True)
class Watched:
    alerts: dict[str, list[Alert]]
    """By the watched mark's id. The marks, and each one's alerts, are in order of the highest score."""
    filings: int
    """How many were checked."""
    report: Report
    """It names the files and rows that could not be."""


def watch(
    portfolio: Index,
    filings: Iterable[str | os.PathLike[str]],
    *,
    table: Table | str | os.PathLike[str] | None = None,
    preset: Preset = "clearance",
    min_score: float = ALERT_SCORE,
    jobs: int | None = None,
    progress: Progress = no_progress,
    on_notice: Callable[[Notice], None] | None = None,
    **options: Any,
) -> Watched:
    """`filings` and their `table` are read as `add_files` reads them. `options` are those of `Index.search`."""
    options |= {"preset": preset, "min_score": min_score, "jobs": jobs}
    portfolio.iter_search([], MARKS_A_FILING, **options)
    alerts, checked = defaultdict(list), 0
    with tempfile.TemporaryDirectory() as folder, Index.open(folder, create=True, device="cpu", cache=False) as batch:
        report = add_files(batch, filings, table=table, jobs=jobs, progress=progress, on_notice=on_notice)
        marks, again = tee(map(batch.get, list(batch)))
        answers = portfolio.iter_search(map(_query, again), MARKS_A_FILING, **options)
        for done, (hits, filing) in enumerate(zip(answers, marks, strict=True), 1):
            if isinstance(hits, LogoseekError):
                report.fail(filing.id, hits)
            else:
                checked += 1
                for hit in hits:
                    alerts[hit.id].append(Alert(filing, hit))
            progress("Checking filings", done, len(batch))
    for own in alerts.values():
        own.sort(key=lambda alert: -alert.hit.score)
    return Watched(dict(sorted(alerts.items(), key=lambda entry: -entry[1][0].hit.score)), checked, report)


def _query(filing: Mark) -> Named:
    return Named(None if is_drawn(filing.picture) else filing.picture, name_of(filing.meta))
