"""Rows that have a name and no picture, as word marks. They belong to no file, so `--prune` never takes them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from logoseek.errors import UsageError
from logoseek.ingest.ids import merge_rows, source
from logoseek.ingest.ledger import Entry, Ledger
from logoseek.ingest.plan import Plan, with_row
from logoseek.ingest.table import Row, Table
from logoseek.names import name_of
from logoseek.store.marks import NewMark, Progress

WordRows = dict[str, list[Row]]
"""By id. Each row's place has its table's path in it."""


def split_tables(tables: Sequence[Table]) -> tuple[list[Table], WordRows]:
    """The tables without their word marks' rows, and those rows. In a table with no ids, the name is the id.

    In a table that has ids, a row with neither an id nor a file is more likely a total than a mark, and stays.
    """
    rest, words = [], WordRows()
    for table in tables:
        has_ids, others = any(row.id for row in table.rows), []
        for row in table.rows:
            if not row.file and (name := name_of(row.meta)) and (id := row.id if has_ids else name):
                words.setdefault(id, []).append(replace(row, id=id, place=f"{table.path}, {row.place}"))
            else:
                others.append(row)
        rest.append(Table(table.path, others))
    return rest, words


def inherit_ids(rows: Mapping[str, list[Row]], words: Collection[str], ledger: Ledger) -> None:
    """A row with no id that was a word mark, and now names a file but is otherwise as it was, keeps that mark."""
    taken = set(words)
    for path, own in rows.items():
        if len(own) == 1 and own[0].id is None and not ledger.at(path) and (name := name_of(own[0].meta)):
            mark = None if name in taken else ledger.get(name)
            if mark and with_row(mark.meta, own[0]) == mark.meta and ledger.is_word_mark(mark):
                own[0] = replace(own[0], id=name)
                taken.add(name)


def add_word_marks(words: WordRows, plan: Plan, jobs: int | None, progress: Progress) -> None:
    """Once the plan's files are stored, bring the marks of these rows up to date."""
    ledger, report = plan.ledger, plan.report
    renamed = {entry.id for entry, _ in plan.removals}
    updates, drawings = [], []
    for id, rows in words.items():
        holder = None if id in renamed and id not in ledger.index else ledger.get(id)
        try:
            row = merge_rows(rows)[id]
            meta, is_drawn_anew = _outcome(id, row, holder, plan)
        except UsageError as error:
            report.fail(rows[0].place, error)
            continue
        if is_drawn_anew:
            drawings.append((row, NewMark(None, id, meta), holder is None))
        elif holder and meta != holder.meta:
            updates.append((id, {"meta": meta}))
        else:
            report.unchanged += 1
    if updates:
        ledger.index.update_many(updates)
        report.updated += len(updates)
    results = ledger.index.iter_add((mark for _, mark, _ in drawings), jobs=jobs) if drawings else ()
    for done, ((row, _, is_new), added) in enumerate(zip(drawings, results, strict=True), 1):
        if added.error:
            report.fail(row.place, added.error)
        else:
            report.added += is_new
            report.updated += not is_new
            if replaced := ledger.by_id.get(added.id):
                ledger.detach(replaced)
        progress("Adding word marks", done, len(drawings))


def _outcome(id: str, row: Row, holder: Entry | None, plan: Plan) -> tuple[dict[str, Any], bool]:
    """The mark's details, and whether it needs drawing. A mark of the same name is the row's, and keeps its picture."""
    if file := plan.ids.given.get(id):
        raise UsageError(f"its id, {id}, is also the id of {file.shown}")
    if holder is None:
        return row.meta, True
    meta = with_row(holder.meta, row)
    if name_of(meta) == name_of(holder.meta):
        return meta, False
    if plan.ledger.is_word_mark(holder):
        return meta, True
    if not plan.replace:
        raise UsageError(f"its id, {id}, belongs to {source(holder)}; change the id, or pass --replace")
    plan.report.warn(row.place, f"takes the id {id} from {source(holder)}")
    return row.meta, True
