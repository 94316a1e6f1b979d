"""Bring an index up to date with files, folders and a table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from logoseek.errors import LogoseekError, UsageError
from logoseek.index import Index
from logoseek.ingest.export import TABLE_NAME
from logoseek.ingest.ledger import Ledger, origin
from logoseek.ingest.matching import match_rows
from logoseek.ingest.pages import count_pages
from logoseek.ingest.plan import Plan, gone_ids, refuse_unsafe_prune
from logoseek.ingest.report import Notice, Report
from logoseek.ingest.table import Row, Table, read_table
from logoseek.ingest.walk import Listing, resolved, walk
from logoseek.marks import NewMark, Progress, no_progress, page_name

LOCK_NAME = "add.lock"


def add_files(
    index: Index,
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    *,
    table: Table | str | os.PathLike[str] | None = None,
    prune: bool = False,
    replace: bool = False,
    jobs: int | None = None,
    progress: Progress = no_progress,
    on_notice: Callable[[Notice], None] | None = None,
) -> Report:
    """Add new files, update changed ones and skip the rest, so that a rerun also resumes an interrupted run.

    `prune` drops the marks of files that have gone from the given folders. `replace` lets the table's ids displace
    marks from other files. A bad file or row goes in the report and the rest goes on. UsageError means that the
    index was not changed.
    """
    given = [os.fsdecode(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if table is None:
        tables = [read_table(export) for path in given if os.path.isfile(export := Path(path, TABLE_NAME))]
    else:
        tables = [table if isinstance(table, Table) else read_table(table)]
    report = Report(on_notice=on_notice)
    with _one_at_a_time(index, report):
        ledger = Ledger(index.marks(pictures=False))
        listing = walk(given, report, known=ledger.by_path, progress=progress)
        if prune:
            refuse_unsafe_prune(given, listing)
        plan = Plan(ledger, _rows_by_path(tables, listing, report), report, replace)
        _fill(plan, listing, jobs, progress)
        _carry_out(plan, index, jobs, progress)
        if prune and (gone := gone_ids(ledger, listing)):
            report.removed += len(index.remove_many(gone))
    return report


@contextmanager
def _one_at_a_time(index: Index, report: Report) -> Iterator[None]:
    """Ids are chosen from what the index holds, so two runs at once could give one id to two files."""
    from filelock import FileLock, Timeout  # slow to import, and a search loads this package too

    lock = FileLock(index.path / LOCK_NAME)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report.warn(str(index.path), "waiting for another add to finish")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _rows_by_path(tables: list[Table], listing: Listing, report: Report) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {}
    for table in tables:
        listing.files.pop(resolved(str(table.path)), None)
        rows |= match_rows(table, listing, report)
    for path, file in listing.files.items():
        if tables and path not in rows:
            report.warn(file.shown, "the table has no row for this file")
    return rows


def _fill(plan: Plan, listing: Listing, jobs: int | None, progress: Progress) -> None:
    plan.ledger.follow_moves(listing.files)
    pages: dict[str, int | LogoseekError] = {}
    for path, file in listing.files.items():
        for held in plan.ledger.by_path.get(path, ()):
            if held.shows(file):
                pages[path] = held.pages
    pages |= count_pages([path for path in listing.files if path not in pages], jobs=jobs, progress=progress)
    # Files with rows go first: where the table moves an id to another file, the table is what counts.
    for file in sorted(listing.files.values(), key=lambda file: file.path not in plan.rows):
        count = pages[file.path]
        if isinstance(count, LogoseekError):
            plan.report.fail(file.shown, count)
            continue
        try:
            plan.include(file, count)
        except UsageError as error:
            plan.report.fail(file.shown, error)


def _carry_out(plan: Plan, index: Index, jobs: int | None, progress: Progress) -> None:
    report, held = plan.report, plan.ledger.by_id
    if plan.amend:
        index.update_many(
            (mark.id, {"meta": mark.meta, "origin": origin(mark.file, mark.page, mark.pages)}) for mark in plan.amend
        )
        report.updated += sum(mark.meta != held[mark.id].meta for mark in plan.amend)

    stored = {mark.file.path for mark in plan.amend}
    failed = set()
    if plan.describe:
        progress("Adding", 0, len(plan.describe))
        marks = (
            NewMark(mark.file.path, mark.id, mark.meta, mark.page, origin(mark.file, mark.page, mark.pages))
            for mark in plan.describe
        )
        for done, (mark, added) in enumerate(zip(plan.describe, index.iter_add(marks, jobs=jobs), strict=True), 1):
            if added.error:
                failed.add(mark.file.path)
                kept = "; its earlier mark is kept" if mark.id in held else ""
                report.fail(page_name(mark.file.shown, mark.page), f"{added.error}{kept}")
            else:
                stored.add(mark.file.path)
                report.updated += mark.id in held
                report.added += mark.id not in held
            progress("Adding", done, len(plan.describe))

    lost = failed - stored
    outdated = [id for path, ids in plan.outdated.items() if path not in lost for id in ids]
    if outdated := [id for id in outdated if id not in plan.ledger.claimed]:
        report.removed += len(index.remove_many(outdated))
