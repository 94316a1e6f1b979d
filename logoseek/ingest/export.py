"""Write an index's ids, metadata and pictures as ordinary files that `add` reads back."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from logoseek.errors import UsageError
from logoseek.marks import Progress, no_progress

if TYPE_CHECKING:
    from logoseek.index import Index

TABLE_NAME = "logoseek-marks.jsonl"
PICTURES_A_FOLDER = 1000
NAME_HINT_LENGTH = 40


def export(index: Index, folder: str | os.PathLike[str], *, progress: Progress = no_progress) -> int:
    """Write one snapshot of the index into a new or empty folder, and return the number of marks.

    The table appears last, so an export that has one is whole.
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder, and an export never writes over anything")
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder))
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
        for name in ("pictures", TABLE_NAME):
            (unfinished / name).rename(folder / name)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return count


def _picture_name(number: int, id: str) -> str:
    """The number makes a name unique. The id only lends it a few harmless letters, for people to know it by."""
    hint = "-".join(re.findall(r"[A-Za-z0-9]+", id))[-NAME_HINT_LENGTH:].strip("-")
    return f"pictures/{number // PICTURES_A_FOLDER:04}/{number:07}-{hint or 'mark'}.png"
