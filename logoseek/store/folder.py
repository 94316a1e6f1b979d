"""What an index's folder holds, and how files are put there."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from logoseek.errors import StoreError

RECORDS = "logoseek.lmdb"
CACHE = "cache.lmdb"
SHORTLISTS = "shortlists"
SHARDS = "shards.json"
LOCK_SUFFIX = "-lock"
PARTIAL_SUFFIX = ".partial"
ABANDONED_SECONDS = 3600
_HARMLESS = {RECORDS, RECORDS + LOCK_SUFFIX, ".DS_Store", "Thumbs.db", "lost+found", ".gitkeep"}


def is_index(folder: str | os.PathLike) -> bool:
    return os.path.isfile(Path(folder, RECORDS))  # noqa: PTH113 - Path.is_file raises on a folder that cannot be read


def is_sharded(folder: str | os.PathLike) -> bool:
    return os.path.isfile(Path(folder, SHARDS))  # noqa: PTH113


def find_records(folder: Path, *, create: bool) -> Path:
    """The records file of the index in `folder`. A new index may only start in a missing or empty folder."""
    records = folder / RECORDS
    if folder.exists() and not folder.is_dir():
        raise StoreError(f"{folder} is a file, not an index")
    # Listed first: another process may be making this index, and puts other files there only after its records.
    names = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    if RECORDS in names and records.stat().st_size:
        return records
    if SHARDS in names:
        raise StoreError(f"{folder} is a sharded index: give --ray HOST:PORT or --ray local, or use ShardedIndex")
    if names & {CACHE, SHORTLISTS}:
        raise StoreError(f"{folder} has lost its records: {RECORDS} is missing or empty; restore it from a backup")
    if names - _HARMLESS:
        raise StoreError(f"{folder} is not a logoseek index" + (", and it is not empty" if create else ""))
    if not create:
        raise StoreError(f"there is no index at {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    return records


def flush(path: Path) -> None:
    """Put a file's contents, or a folder's list of names, on the disk."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` in one step if the block ends well."""
    for leftover in path.parent.glob("*" + PARTIAL_SUFFIX):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > ABANDONED_SECONDS:
                leftover.unlink()
    partial = path.with_name(secrets.token_hex(8) + PARTIAL_SUFFIX)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
