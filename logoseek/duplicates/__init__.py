"""Groups of copies within an index, and which file of each group to keep."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from logoseek.duplicates.files import File, choose, files_of
from logoseek.duplicates.grouping import Grouping
from logoseek.errors import UnknownMark
from logoseek.results import MATCH_SCORE, Hit
from logoseek.store.marks import Progress, no_progress

if TYPE_CHECKING:
    from logoseek.index import Index

__all__ = ["File", "Group", "find_duplicates"]


@dataclass(frozen=True)
class Group:
    """The earliest mark of a group, and the others as hits of a search for it."""

    id: str
    meta: dict[str, Any]
    copies: list[Hit]
    files: list[File]
    """In the order of `ids`."""
    keep: str
    """The id of the best file."""
    why: str

    @property
    def ids(self) -> list[str]:
        return [self.id, *(hit.id for hit in self.copies)]

    def to_json(self) -> dict[str, Any]:
        advice = {"keep": self.keep, "why": self.why, "files": list(map(asdict, self.files))}
        return {"ids": self.ids, **advice, "meta": self.meta, "copies": [hit.to_json() for hit in self.copies]}


def find_duplicates(
    index: Index,
    *,
    min_score: float = MATCH_SCORE,
    thorough: bool = False,
    families: bool = False,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> Iterator[Group]:
    """The groups, oldest first.

    `thorough` goes on to run a full search for each mark, which finds turned copies too. `families` does the same,
    and also joins variants and marks that share an element.
    """
    index.prepare()
    grouping = Grouping(index, min_score, jobs, progress)
    grouping.join_near_copies()
    if thorough or families:
        grouping.join_by_search(families=families)
    for mark, hits in grouping.groups():
        with suppress(UnknownMark):  # Removed meanwhile.
            files = files_of([mark, *(index.get(hit.id) for hit in hits)])
            yield Group(mark.id, mark.meta, hits, files, *choose(files))
