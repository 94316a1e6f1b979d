"""Which FAISS index suits how many rows, and when to bring it up to date."""

from __future__ import annotations

import math
from dataclasses import dataclass

FILTER_GROWTH = 0.25
WIDEST_FILTER_FACTOR = 2
LAG_MARKS = 2048
LAG_SHARE = 1 / 128
DEAD_SHARE = 1 / 4


@dataclass(frozen=True)
class Effort:
    exact_rows: int
    """Up to here, every row is compared."""
    lists_per_root: float
    most_lists: int
    scanned: int
    """The rows that one probe scans in the smallest inverted file."""
    growth: float
    """They grow as this power of the index."""

    def list_count(self, rows: int, current: int = 0) -> int:
        """The number of inverted lists for so many rows; 0 for exact search.

        An index that has shrunk a little keeps its `current` lists, so that one near a threshold does not flip.
        """
        if rows <= (self.exact_rows // 2 if current else self.exact_rows):
            return 0
        lists = min(2 ** round(math.log2(self.lists_per_root * math.sqrt(rows))), self.most_lists)
        return current if lists == current // 2 else lists

    def probe_count(self, rows: int, lists: int, passing: float = 1.0) -> int:
        """How many lists a probe visits, when a filter lets the share `passing` of the rows through."""
        widening = min(passing**-FILTER_GROWTH, WIDEST_FILTER_FACTOR)
        scanned = self.scanned * (rows / self.exact_rows) ** self.growth * widening
        return min(lists, math.ceil(scanned * lists / rows))


SIGNATURES = Effort(exact_rows=10_000, lists_per_root=2.3, most_lists=1 << 16, scanned=950, growth=0.45)
LOCAL_FEATURES = Effort(exact_rows=32_000, lists_per_root=1.6, most_lists=4096, scanned=700, growth=0.25)
"""A mark has dozens of these, so each must be quick to file, and a probe that misses its own loses only one vote."""
EMBEDDINGS = Effort(exact_rows=20_000, lists_per_root=1.6, most_lists=4096, scanned=8000, growth=0.45)
"""A query has one probe, which took a tenth of a second to make, so it can afford to look far."""


def is_due(held: int, missing: int, dead: int, *, eager: bool = False) -> bool:
    """Whether to rewrite a file of `held` marks, which lacks `missing` and still has `dead` ones.

    Searches put it off while the missing marks are cheap to search beside it. The end of a bulk add is `eager`.
    """
    allowed = max(min(LAG_MARKS, max(held, LAG_MARKS // 8)), held * LAG_SHARE)
    if eager:
        allowed = min(LAG_MARKS, held // 8)
    return missing > allowed or dead > max(allowed, held * DEAD_SHARE) or (held == 0 and missing > 0)
