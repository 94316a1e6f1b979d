"""Which FAISS index suits how many rows, and when to bring it up to date."""

from __future__ import annotations

import math

EXACT_ROWS = 40_000
"""Up to here, every row is compared, in a few milliseconds."""
LISTS_PER_ROOT = 3.5
SCANNED_AT_EXACT_LIMIT = 8_000
SCAN_GROWTH = 0.18
"""The rows that one probe scans grow as this power of the index: 12,000 of 350,000 and 18,000 of 3.5 million."""
FILTER_GROWTH = 0.25
WIDEST_FILTER_FACTOR = 2
LAG_MARKS = 2048
LAG_SHARE = 1 / 128
DEAD_SHARE = 1 / 4


def list_count(rows: int, current: int = 0) -> int:
    """The number of inverted lists for so many rows; 0 for exact search.

    An index that has shrunk a little keeps its `current` lists, so that one near a threshold does not flip.
    """
    if rows <= (EXACT_ROWS // 2 if current else EXACT_ROWS):
        return 0
    lists = 2 ** round(math.log2(LISTS_PER_ROOT * math.sqrt(rows)))
    return current if lists == current // 2 else lists


def probe_count(rows: int, lists: int, passing: float = 1.0) -> int:
    """How many lists a probe visits, when a filter lets the share `passing` of the rows through."""
    widening = min(passing**-FILTER_GROWTH, WIDEST_FILTER_FACTOR)
    scanned = SCANNED_AT_EXACT_LIMIT * (rows / EXACT_ROWS) ** SCAN_GROWTH * widening
    return min(lists, math.ceil(scanned * lists / rows))


def is_due(held: int, missing: int, dead: int, *, eager: bool = False) -> bool:
    """Whether to rewrite a file of `held` marks, which lacks `missing` and still has `dead` ones.

    Searches put it off while the missing marks are cheap to search beside it. The end of a bulk add is `eager`.
    """
    allowed = max(LAG_MARKS, held * LAG_SHARE)
    if eager:
        allowed = min(LAG_MARKS, held // 8)
    return missing > allowed or dead > max(allowed, held * DEAD_SHARE) or (held == 0 and missing > 0)
