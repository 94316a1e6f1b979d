"""The FAISS indexes that make shortlists. They are derived from the records, and may lag or be lost."""

import time
from contextlib import suppress
from pathlib import Path

from logoseek.store.folder import SHORTLISTS


def drop_shortlists(folder: Path, unused_seconds: float = -float("inf")) -> None:
    """Delete an index's FAISS files, or those that have not been loaded for so long. Searches rebuild them."""
    for path in (folder / SHORTLISTS).glob("*.faiss"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > unused_seconds:
                path.unlink()
