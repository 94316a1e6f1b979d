"""The pictures and the table of details that `add` and `watch` are given."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from logoseek.errors import UsageError

if TYPE_CHECKING:
    from logoseek.ingest import Table


def paths_and_table(
    given: list[str] | None, meta: Path | None, column: list[str] | None, encoding: str
) -> tuple[list[str], Table | None]:
    from logoseek.ingest.table import is_table, read_table

    paths = list(given or ())
    if not meta and len(paths) == 1 and is_table(paths[0]):
        meta = Path(paths.pop())
    if not paths and not meta:
        raise UsageError("give picture files, folders of them, or a table")
    if any("=" not in term for term in column or ()):
        raise UsageError("--column takes HEADER=KIND, as in --column filed=dmy")
    if column and not meta:
        raise UsageError("--column describes the table, so it needs --meta")
    kinds = {header: kind for header, _, kind in (term.rpartition("=") for term in column or ())}
    return paths, read_table(meta, columns=kinds, encoding=encoding) if meta else None
