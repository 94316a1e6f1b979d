"""Bring an index up to date with files, folders and a table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from logoseek.index import Index
from logoseek.ingest.export import COUNT_NAME, TABLE_NAME, check_exports
from logoseek.ingest.fingerprints import Fingerprints
from logoseek.ingest.follow import follow_content, supply_digests
from logoseek.ingest.ledger import Ledger
from logoseek.ingest.matching import match_rows
from logoseek.ingest.plan import Plan
from logoseek.ingest.prune import prune_marks, refuse_unsafe_prune
from logoseek.ingest.report import Notice, Report
from logoseek.ingest.table import Row, Table, is_table, read_table
from logoseek.ingest.walk import File, Listing, list_files
from logoseek.ingest.wordmarks import add_word_marks, inherit_ids, split_tables
from logoseek.store.marks import NewMark, Progress, no_progress, page_name, resolved

LOCK_NAME = "add.lock"
MARKS_A_FILE = 4
"""In an index with at least this many marks for each file given, marks are looked up instead of all being read."""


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

    A mark follows its content first and its path second, and a table sets the fields that it has columns for. `prune`
    drops the marks of files that have gone from the given folders, and `replace` lets the table's ids displace other
    marks. A bad file or row goes in the report and the rest goes on. UsageError means that the index was not changed.

    A row with a name and no picture is a word mark. With no paths, or with the table as the only path, the files are
    those that its rows name.
    """
    given = [os.fsdecode(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if table is None and len(given) == 1 and is_table(given[0]):
        table = given.pop()
    if table is None:
        tables = [read_table(export) for path in given if os.path.isfile(export := Path(path, TABLE_NAME))]
    else:
        tables = [table if isinstance(table, Table) else read_table(table)]
    given = given or [path for each in tables for path in _named_files(each)]
    tables, words = split_tables(tables)
    report = Report(on_notice=on_notice)
    with _one_at_a_time(index, report):
        listing = list_files(given, report, progress)
        ledger = Ledger(index, whole=prune or MARKS_A_FILE * (len(listing.files) + len(words)) > len(index))
        # In release 0.1.0, `Index.add` did not resolve the links in a path.
        ledger.load(
            paths=(path for file in listing.files.values() for path in {file.path, os.path.abspath(file.shown)})
        )
        for each in tables:
            for name in each.path.name, COUNT_NAME:
                listing.files.pop(resolved(str(each.path.with_name(name))), None)
        listing.keep_pictures(report, known=ledger.by_path)
        if prune:
            refuse_unsafe_prune(given, listing)
        fingerprints = Fingerprints(index, jobs, progress)
        supply_digests(ledger, listing, fingerprints)
        files, rows = _files_and_rows(listing, tables, ledger, report)
        inherit_ids(rows, words, ledger)
        plan = Plan(ledger, fingerprints, report, replace)
        plan.make(files, rows, jobs, progress)
        stored = _carry_out(plan, index, jobs, progress)
        add_word_marks(words, plan, jobs, progress)
        if prune:
            # A file whose new content could not be stored may be half written, so its earlier marks stay.
            failed = {path for path in files if path not in stored and not ledger.at(path)}
            prune_marks(ledger, listing, failed | plan.refused, report)
    return report


def _named_files(table: Table) -> list[str]:
    """Those that are where their rows say, from the table's folder."""
    paths = (os.path.join(table.path.parent, row.file.replace("\\", "/")) for row in table.rows if row.file)
    return list(filter(os.path.isfile, dict.fromkeys(paths)))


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


def _files_and_rows(
    listing: Listing, tables: list[Table], ledger: Ledger, report: Report
) -> tuple[dict[str, File], dict[str, list[Row]]]:
    """Each file once, however many links lead to it, and the rows that name it. Both are by path."""
    links = follow_content(ledger, listing.files)
    rows: dict[str, list[Row]] = {}
    for table in tables:
        rows |= match_rows(table, listing, ledger, report)
    check_exports(listing, tables, rows, report)
    files = dict(listing.files)
    for link, file in links.items():
        if files.pop(link, None):
            files.setdefault(file.path, file)
        if link in rows:
            rows.setdefault(file.path, []).extend(rows.pop(link))
    for path, file in files.items():
        if tables and path not in rows:
            report.warn(file.shown, "the table has no row for this file")
    return files, rows


def _carry_out(plan: Plan, index: Index, jobs: int | None, progress: Progress) -> set[str]:
    """Store details, then pictures, and only then remove what was renamed, so that a stop anywhere loses nothing.

    Returns the paths from which pictures were stored.
    """
    ledger, report = plan.ledger, plan.report
    if ledger.changed:
        index.update_many((id, {"meta": entry.meta, "origin": entry.origin()}) for id, entry in ledger.changed.items())
    failed, stored = set(), set()
    if plan.steps:
        progress("Adding", 0, len(plan.steps))
        marks = (NewMark(s.file.path, s.entry.id, s.entry.meta, s.entry.page, plan.origin(s)) for s in plan.steps)
        for done, (step, added) in enumerate(zip(plan.steps, index.iter_add(marks, jobs=jobs), strict=True), 1):
            id, subject = step.entry.id, page_name(step.file.shown, step.entry.page)
            if added.error:
                failed.add(id)
                plan.fail(subject, added.error, [id] if ledger.by_id.get(id) is step.entry else [])
            else:
                stored.add(step.file.path)
                if step.note:
                    report.warn(subject, step.note)
                if id in ledger.by_id or id in plan.renamed:
                    plan.updated.add(id)
                else:
                    report.added += 1
            progress("Adding", done, len(plan.steps))
    report.updated = len(plan.updated)

    if removals := [(entry, id) for entry, id in plan.removals if id not in failed]:
        index.remove_many([entry.id for entry, _ in removals])
    for entry, id in removals:
        report.removed += plan.renamed.get(id) is not entry
        report.warn(entry.path, f"the mark {id} takes the place of {entry.id}")
    return stored
