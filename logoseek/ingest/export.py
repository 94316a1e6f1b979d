"""Write an index's ids, metadata and pictures as ordinary files that `add` reads back, if they are whole."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from logoseek.errors import UsageError
from logoseek.ingest.report import Report
from logoseek.ingest.table import Table
from logoseek.ingest.walk import Listing
from logoseek.store.marks import Progress, no_progress, resolved
from logoseek.words import counted

if TYPE_CHECKING:
    from logoseek.index import Index

TABLE_NAME = "logoseek-marks.jsonl"
COUNT_NAME = "logoseek-count.txt"
UNFINISHED = "unfinished-"
PICTURES_A_FOLDER = 1000
NAME_HINT_LENGTH = 40
PICTURE_PATH = re.compile(r"(.*)[/\\]pictures[/\\](0\d{3})[/\\]\2\d{3}-[A-Za-z0-9-]+\.png", re.DOTALL)


def export(index: Index, folder: str | os.PathLike[str], *, progress: Progress = no_progress) -> int:
    """Write one snapshot of the index into a new or empty folder, and return the number of marks.

    The table appears last, so an export that has one is whole.
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder, and an export never writes over anything")
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(prefix=UNFINISHED, dir=folder))
    count, total = 0, len(index)
    try:
        (unfinished / "pictures").mkdir()
        with (unfinished / TABLE_NAME).open("w", encoding="utf-8") as table:
            for count, mark in enumerate(index.marks(), 1):
                name = _picture_name(count, mark.id)
                (unfinished / name).parent.mkdir(exist_ok=True)
                (unfinished / name).write_bytes(mark.picture)
                print(json.dumps({"file": name, "id": mark.id, "meta": mark.meta}), file=table)
                progress("Exporting", count, max(count, total))
        (unfinished / COUNT_NAME).write_text(f"{count}\n", encoding="ascii")
        for name in ("pictures", COUNT_NAME, TABLE_NAME):
            (unfinished / name).rename(folder / name)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return count


def _picture_name(number: int, id: str) -> str:
    """The number makes a name unique. The id only lends it a few harmless letters, for people to know it by."""
    hint = "-".join(re.findall(r"[A-Za-z0-9]+", id))[-NAME_HINT_LENGTH:].strip("-")
    return f"pictures/{number // PICTURES_A_FOLDER:04}/{number:07}-{hint or 'mark'}.png"


def check_exports(listing: Listing, tables: Sequence[Table], with_rows: Container[str], report: Report) -> None:
    """Report each export that is not whole, and leave out its pictures that have no row, and so no id or details."""
    in_use = {resolved(str(table.path)): table for table in tables}
    rowless: dict[str, list[str]] = {}
    for path in listing.files:
        if "pictures" in path and path not in with_rows and (match := PICTURE_PATH.fullmatch(path)):
            rowless.setdefault(match[1], []).append(path)
    for folder, paths in rowless.items():
        table_path = os.path.join(folder, TABLE_NAME)
        if table_path in in_use or not os.path.isfile(table_path) or _is_unfinished(folder):
            report.fail(folder, f"this export was cut short: no row describes {counted(len(paths), 'picture')} in it")
            for path in paths:
                del listing.files[path]
        else:
            report.warn(folder, "this is an export; to restore its ids and details, add this folder itself")
    for path, table in in_use.items():
        folder, name = os.path.split(path)
        if name != TABLE_NAME or folder in rowless:
            continue
        count = Path(folder, COUNT_NAME)
        if _is_unfinished(folder) or (count.is_file() and count.read_bytes().strip() != b"%d" % len(table.rows)):
            report.fail(folder, f"this export is not whole: its table has {counted(len(table.rows), 'row')}")


def _is_unfinished(folder: str) -> bool:
    return os.path.basename(folder).startswith(UNFINISHED)
