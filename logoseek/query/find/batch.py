"""Finds in many pictures, on every core."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from logoseek.errors import LogoseekError
from logoseek.indexer.describe import specimens
from logoseek.indexer.picture import Crop, sendable
from logoseek.query.find.finder import find_in
from logoseek.query.find.scan import Scan, scan
from logoseek.query.request import Request
from logoseek.query.search import Searcher
from logoseek.results import Hit
from logoseek.runtime.threads import cores
from logoseek.runtime.workers import isolated


class Page(NamedTuple):
    """One page of a TIFF or PDF, counted from 0."""

    source: Any
    number: int


def iter_find(
    searcher: Searcher, pictures: Iterable[Any], request: Request, jobs: int | None
) -> Iterator[list[Hit] | LogoseekError]:
    """Each of `jobs` threads has a worker scan a picture and then confirms it, so that few are in memory at once."""
    remaining = (picture if isinstance(picture, Page) else Page(picture, 0) for picture in pictures)
    head = [_held(page) for page in islice(remaining, 2)]
    in_workers, threads = jobs != 0 and len(head) > 1, cores() if jobs is None else max(jobs, 1)
    if in_workers:
        scan(specimens()[0])  # Compiles the kernels once, for every worker.

    def find(page: Page | LogoseekError) -> list[Hit] | LogoseekError:
        if isinstance(page, LogoseekError):
            return page
        try:
            read = partial(_scan_page, request.crop)
            scanned = isolated(read, page) if in_workers else read(page)
        except LogoseekError as error:
            return error
        return find_in(searcher, scanned, request)

    pending: deque[Future] = deque()
    pool = ThreadPoolExecutor(threads, "logoseek-find")
    try:
        for page in chain(head, map(_held, remaining)):
            pending.append(pool.submit(find, page))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:  # The caller may close the index next, so no thread may go on reading it.
        pool.shutdown(cancel_futures=True)


def _held(page: Page) -> Page | LogoseekError:
    try:
        return Page(sendable(page.source), page.number)
    except LogoseekError as error:
        return error


def _scan_page(crop: Crop | None, page: Page) -> Scan:
    return scan(page.source, crop, page.number)
