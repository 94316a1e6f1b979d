"""Features of the wrong size. A column has a row for each of a mark's parts, or one for the whole picture."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

BOX_BYTES = 16
"""A row of the column of parts."""


def misfit(name: str, column: str) -> str:
    return (
        f"the mark {name} has {column.partition('/')[0]} features of the wrong size; "
        "remove it and add it again, or raise the member's version if the member has changed"
    )


class RowSizes:
    """The store knows no members, so a column's right size of row is the one that most marks have."""

    def __init__(self) -> None:
        self._marks: dict[tuple[tuple[str, float], ...], list[int]] = defaultdict(list)

    def note(self, number: int, features: Mapping[str, bytes]) -> None:
        sizes = []
        for column, blob in features.items():
            parts_version = column.partition("/")[2].partition(".")[0]
            if boxes := features.get(f"parts/{parts_version}"):
                sizes.append((column, len(blob) if "whole=True" in column else len(blob) * BOX_BYTES / len(boxes)))
        self._marks[tuple(sizes)].append(number)

    def misfits(self) -> Iterator[tuple[int, str]]:
        """The number of each mark that differs, and the first column in which it does."""
        votes: dict[str, Counter[float]] = defaultdict(Counter)
        for sizes, numbers in self._marks.items():
            for column, size in sizes:
                votes[column][size] += len(numbers)
        usual = {column: counts.most_common(1)[0][0] for column, counts in votes.items()}
        for sizes, numbers in self._marks.items():
            if wrong := [column for column, size in sizes if size != usual[column] or size % 1]:
                yield from ((number, wrong[0]) for number in numbers)
