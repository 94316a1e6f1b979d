"""Drop the marks of files that have gone, but not of those on a drive that is away."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Container, Sequence

from logoseek.errors import UsageError
from logoseek.ingest.ledger import Ledger
from logoseek.ingest.report import Report
from logoseek.ingest.walk import Listing, is_gone
from logoseek.words import counted


def refuse_unsafe_prune(paths: Sequence[str], listing: Listing) -> None:
    """A folder that is missing or empty is more often an unmounted drive than a wish to drop every mark."""
    for path in paths:
        real, shown = _prefix(os.path.realpath(path)), _prefix(path)
        if is_gone(path):
            raise UsageError(f"{path} is missing, so --prune refuses to drop its marks")
        files = listing.files.values()
        if os.path.isdir(path) and not any(
            file.path.startswith(real) or file.shown.startswith(shown) for file in files
        ):
            raise UsageError(f"{path} holds no pictures, so --prune refuses to drop all of its marks")


def prune_marks(ledger: Ledger, listing: Listing, spared: Container[str], report: Report) -> None:
    """Remove and name the marks whose content has surely gone from the listed folders. `spared` holds paths."""
    inside, unread = tuple(map(_prefix, listing.folders)), tuple(map(_prefix, listing.unread))
    missing = [
        entry
        for path, entries in ledger.by_path.items()
        for entry in entries
        if (entry.superseded if path in listing.files else path.startswith(inside) and is_gone(path))
        and path not in spared
        and not _prefix(path).startswith(unread)
    ]
    if not missing:
        return
    with_pictures: set[str] = set()
    for folder in listing.files:
        while (folder := os.path.dirname(folder)) not in with_pictures:
            with_pictures.add(folder)
    gone, away = {}, Counter[tuple[str, str]]()
    for entry in missing:
        folder = os.path.dirname(entry.path)
        while folder not in with_pictures and not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        if entry.mount.startswith(inside) and entry.path not in listing.files and not os.path.ismount(entry.mount):
            away[entry.mount, "this drive is not mounted, so --prune keeps {}"] += 1
        elif folder not in with_pictures:
            away[folder, "has no pictures, like an unmounted drive, so --prune keeps {} until you delete it"] += 1
        else:
            gone[entry.id] = entry.path
    for (folder, message), count in away.items():
        report.warn(folder, message.format(counted(count, "mark")))
    for id in ledger.index.remove_many(list(gone)) if gone else ():
        report.removed += 1
        report.warn(gone[id], f"--prune removed the mark {id}")


def _prefix(folder: str) -> str:
    return folder.rstrip(os.sep) + os.sep
