"""Finds features of the wrong size. A column has a row for each of a mark's parts, or one for the whole picture.

Members of the user's own are not known here, so a column's right size of row is the one that most marks have.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from logoseek.store.catalogue import FeatureSizes

BOX_BYTES = 16
"""A row of the column of parts."""


def wrong_size(mark: str, column: str) -> str:
    return (
        f"the mark {mark} has {column.partition('/')[0]} features of the wrong size; "
        "remove it and add it again, or raise the member's version if the member has changed"
    )


def wrong_sizes(groups: FeatureSizes) -> Iterator[str]:
    """A line for each mark that differs from the rest."""
    row_sizes = [(_row_sizes(sizes), ids) for sizes, ids in groups]
    votes: dict[str, Counter[float]] = defaultdict(Counter)
    for sizes, ids in row_sizes:
        for column, size in sizes.items():
            votes[column][size] += len(ids)
    for sizes, ids in row_sizes:
        if wrong := [name for name, size in sizes.items() if size != votes[name].most_common(1)[0][0] or size % 1]:
            yield from (wrong_size(repr(id), wrong[0]) for id in ids)


def _row_sizes(sizes: dict[str, int]) -> dict[str, float]:
    rows = {}
    for column, size in sizes.items():
        if boxes := sizes.get(f"parts/{column.partition('/')[2].partition('.')[0]}"):
            rows[column] = size if "whole=True" in column or "first_part=True" in column else size * BOX_BYTES / boxes
    return rows
