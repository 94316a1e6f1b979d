"""The pages of TIFF and PDF files, each of which is a mark or a query of its own."""

from __future__ import annotations

from collections.abc import Sequence

from logoseek.errors import LogoseekError
from logoseek.indexer.decode import may_have_pages, page_count
from logoseek.runtime.workers import parallel_map
from logoseek.store.marks import Progress, no_progress


def count_pages(
    paths: Sequence[str], *, jobs: int | None = None, progress: Progress = no_progress
) -> dict[str, int | LogoseekError]:
    counts: dict[str, int | LogoseekError] = dict.fromkeys(paths, 1)
    paged = [path for path in paths if may_have_pages(path)]
    for done, (path, count) in enumerate(zip(paged, parallel_map(page_count, paged, jobs=jobs), strict=True), 1):
        counts[path] = count
        progress("Counting pages", done, len(paged))
    return counts
