"""Search with every picture, and every page, under some paths."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from logoseek.errors import LogoseekError
from logoseek.indexer.picture import Picture
from logoseek.ingest.pages import count_pages
from logoseek.ingest.report import Report
from logoseek.ingest.walk import walk
from logoseek.results import Hit, missing_shards
from logoseek.runtime.workers import parallel_map
from logoseek.store.marks import Progress, no_progress, page_name

if TYPE_CHECKING:
    from logoseek.index import Index

Crop = tuple[int, int, int, int] | None
Places = Sequence[tuple[str, int]]
"""Paths and page numbers."""
Results = Iterator[list[Hit] | LogoseekError]


@dataclass(frozen=True)
class Answer:
    """One query's hits, or why it has none."""

    query: str  # the path as the user would spell it, with the page's number after the first
    hits: list[Hit]
    error: str | None = None
    path: str | None = None
    page: int = 0

    @property
    def caveat(self) -> str | None:
        missing = missing_shards(self.hits)
        return f"partial answer, without {', '.join(missing)}" if missing else None

    def to_json(self) -> dict[str, Any]:
        if self.error is not None:
            return {"query": self.query, "error": self.error}
        partial = {"missing_shards": list(missing)} if (missing := missing_shards(self.hits)) else {}
        return {"query": self.query, "hits": [hit.to_json() for hit in self.hits], **partial}


def search_files(
    index: Index,
    paths: Iterable[str | os.PathLike[str]],
    k: int = 10,
    *,
    crop: Crop = None,
    jobs: int | None = None,
    progress: Progress = no_progress,
    report: Report | None = None,
    **options: Any,
) -> Iterator[Answer]:
    """An answer for each page of each file, in order, after those for paths that cannot be read.

    `options` are those of `Index.search`. `report` counts the files that are not pictures.
    """

    def search(places: Places) -> Results:
        first = index.iter_search([path for path, page in places if not page], k, crop=crop, jobs=jobs, **options)
        later = _search_pages(index, [place for place in places if place[1]], k, crop, jobs, options)
        return (next(later if page else first) for _, page in places)

    return _answers(search, paths, jobs, progress, report or Report())


def find_files(
    index: Index,
    paths: Iterable[str | os.PathLike[str]],
    *,
    jobs: int | None = None,
    progress: Progress = no_progress,
    report: Report | None = None,
    **options: Any,
) -> Iterator[Answer]:
    """As `search_files`, with the hits and options of `Index.find`."""
    from logoseek.query.find.batch import Page

    def find(places: Places) -> Results:
        return index.iter_find(map(Page._make, places), jobs=jobs, **options)

    return _answers(find, paths, jobs, progress, report or Report())


def _answers(
    ask: Callable[[Places], Results],
    paths: Iterable[str | os.PathLike[str]],
    jobs: int | None,
    progress: Progress,
    report: Report,
) -> Iterator[Answer]:
    files = walk(paths, report, progress=progress).files
    counts = count_pages(list(files), jobs=jobs, progress=progress)
    places = [(path, page) for path, count in counts.items() if isinstance(count, int) for page in range(count)]
    results = ask(places)

    yield from (Answer(notice.subject, [], notice.message) for notice in report.failures)
    done, total = 0, len(places)
    for path, count in counts.items():
        if isinstance(count, LogoseekError):
            yield Answer(files[path].shown, [], str(count), path)
            continue
        for page in range(count):
            result = next(results)
            hits, error = ([], str(result)) if isinstance(result, LogoseekError) else (result, None)
            yield Answer(page_name(files[path].shown, page), hits, error, path, page)
            progress("Searching", done := done + 1, total)


def _read_page(place: tuple[str, int], crop: Crop) -> bytes:
    return Picture.read(place[0], page=place[1], crop=crop).to_bytes()


def _search_pages(
    index: Index, places: Places, k: int, crop: Crop, jobs: int | None, options: dict[str, Any]
) -> Results:
    pictures = list(parallel_map(functools.partial(_read_page, crop=crop), places, jobs=jobs))
    results = index.iter_search([png for png in pictures if isinstance(png, bytes)], k, jobs=jobs, **options)
    for png in pictures:
        yield next(results) if isinstance(png, bytes) else png
