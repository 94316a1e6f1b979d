"""The calls that every index offers, on one machine or in shards, built on the few that differ.

Describing and ranking are imported on first use: counting, listing and removing marks need neither Numba nor FAISS.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from logoseek.errors import LogoseekError, StoreError, UnknownMark, UsageError
from logoseek.marks import Added, Mark, NewMark, Record
from logoseek.results import Comparison, Hit
from logoseek.store.store import COMMIT_MARKS
from logoseek.where import Where

if TYPE_CHECKING:
    from logoseek.indexer.decode import Source
    from logoseek.query.ensemble import Ensemble
    from logoseek.query.probe import Query
    from logoseek.query.request import Request
    from logoseek.query.search import Searcher

    Preset = str | os.PathLike | Ensemble

Changes = Iterable[tuple[str, Mapping[str, Any]]]


class IndexCalls(ABC):
    _readonly: bool
    _device: str

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<logoseek.{type(self).__name__} {str(self.path)!r}>"

    def add(self, picture: Source, id: str | None = None, meta: dict[str, Any] | None = None, *, page: int = 0) -> str:
        """Store a mark, in place of any with its id, and return the id. It is on disk when this returns."""
        [added] = self._add([NewMark(picture, id, meta, page)], jobs=0)
        if added.error:
            raise added.error
        return added.id

    def add_many(self, items: Iterable[Source | NewMark], *, jobs: int | None = None) -> list[Added]:
        """Add on every core. A picture that fails has an error in its result, and the rest go on."""
        return list(self.iter_add(items, jobs=jobs))

    def iter_add(self, items: Iterable[Source | NewMark], *, jobs: int | None = None) -> Iterator[Added]:
        """The lazy form of `add_many`: each result comes, in order, once its mark is on disk."""
        yield from self._add(several(items), jobs=jobs)
        with suppress(StoreError):  # The marks are stored. A search that meets the same fault will report it.
            self._refresh()

    def add_records(self, records: Iterable[Record]) -> int:
        """Store marks that are already described, such as another index's `records`. Returns how many."""
        self._require_writable()
        remaining, count = iter(records), 0
        while batch := list(islice(remaining, COMMIT_MARKS)):
            self._commit(batch)
            count += len(batch)
        return count

    def update(self, id: str, **details: Any) -> None:
        """Replace a mark's `meta`, its `origin` or both, without describing it again."""
        self.update_many([(id, details)])

    def remove(self, id: str) -> None:
        if not self.remove_many([id]):
            raise UnknownMark(id)

    def search(
        self,
        picture: Source,
        k: int = 10,
        *,
        preset: Preset = "default",
        where: Where | None = None,
        crop: Sequence[int] | None = None,
        min_score: float = 0.0,
        group_by: str | None = None,
        among: Sequence[str] | None = None,
        partial: bool = False,
    ) -> list[Hit]:
        """The best k marks among those that pass `where`, best first.

        `crop` is x, y, width and height in the picture's pixels. `group_by` keeps the best mark for each value of a
        field. `among` scores exactly the marks with these ids, with no shortlist. `partial` lets a sharded index
        answer, with `PartialHits`, while some shards are away.
        """
        request = _request(
            k,
            preset=preset,
            where=where,
            crop=crop,
            min_score=min_score,
            group_by=group_by,
            among=among,
            partial=partial,
        )
        return self._searching().search(picture, request)

    def search_many(
        self, pictures: Iterable[Source], k: int = 10, *, jobs: int | None = None, **options: Any
    ) -> list[list[Hit] | LogoseekError]:
        """Search on every core, with the options of `search`. A picture that fails has its error for an answer."""
        return list(self.iter_search(pictures, k, jobs=jobs, **options))

    def iter_search(
        self, pictures: Iterable[Source], k: int = 10, *, jobs: int | None = None, **options: Any
    ) -> Iterator[list[Hit] | LogoseekError]:
        """The lazy form of `search_many`. Wrong options raise at once."""
        request, searcher = _request(k, **options), self._searching()
        searcher.check(request)
        return searcher.iter_search(several(pictures), request, jobs)

    def search_described(self, queries: Sequence[Query], k: int = 10, **options: Any) -> list[list[Hit]]:
        """Rank, as one batch and past the cache, queries that `describe_query` made for the same preset."""
        return self._searching().search_described(queries, _request(k, **options))

    def compare(self, a: Source, b: Source, *, preset: Preset = "default") -> Comparison:
        return compare(a, b, preset=preset, device=self._device)

    def prepare(self, preset: Preset = "default", *, jobs: int | None = None) -> None:
        """Compute the features and build the FAISS indexes that a preset needs now, rather than on first use."""
        from logoseek.query.presets import resolve

        self._searching().prepare(resolve(preset), jobs)

    @abstractmethod
    def is_prepared(self, preset: Preset = "default") -> bool:
        """Whether the marks have the features that a preset needs, so that a search need not compute them first."""

    def marks_from(self, *, paths: Iterable[str] = (), digests: Iterable[str] = ()) -> list[Mark]:
        """The marks, without their pictures, whose origin has one of these values as its `path` or its `digest`."""
        wanted = {("path", path) for path in paths} | {("digest", digest) for digest in digests}
        return [
            mark
            for mark in self.marks(pictures=False)
            if any((key, value) in wanted for key, value in (mark.origin or {}).items() if isinstance(value, str))
        ]

    def __iter__(self) -> Iterator[str]:
        return (mark.id for mark in self.marks(pictures=False))

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @property
    @abstractmethod
    def generation(self) -> int: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def update_many(self, changes: Changes) -> None: ...

    @abstractmethod
    def remove_many(self, ids: Iterable[str]) -> list[str]: ...

    @abstractmethod
    def marks(self, *, pictures: bool = True, after: str | None = None) -> Iterator[Mark]: ...

    @abstractmethod
    def records(self) -> Iterator[Record]: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _searching(self) -> Searcher: ...

    @abstractmethod
    def _commit(self, records: Sequence[Record]) -> None:
        """Store marks durably."""

    @abstractmethod
    def _spread(self, jobs: int | None) -> Callable[..., Iterator[tuple[Any, Any]]]:
        """What describes new marks, in the manner of `tasks.in_order`."""

    @abstractmethod
    def _refresh(self) -> None:
        """Bring the default shortlist up to date, unless features would first have to be computed."""

    def _require_writable(self) -> None:
        if self._readonly:
            raise StoreError(f"{self.path} was opened read-only")

    def _add(self, items: Iterable[Any], *, jobs: int | None) -> Iterator[Added]:
        from logoseek.adding import add_all
        from logoseek.query.presets import resolve

        self._require_writable()
        return add_all(self._commit, items, resolve("default").members, self._spread(jobs))


def compare(a: Source, b: Source, *, preset: Preset = "default", device: str = "auto") -> Comparison:
    """How alike two pictures are: the score and evidence that `a` would get in a search that found `b`."""
    from logoseek.indexer.picture import Picture
    from logoseek.query import compare as pair
    from logoseek.query.device import choose
    from logoseek.query.presets import resolve

    return pair.compare(Picture.read(a), Picture.read(b), resolve(preset), choose(device))


def _request(k: int, **options: Any) -> Request:
    from logoseek.query.request import Request

    return Request.of(k, **options)


def several(items: Any) -> Any:
    """Text is iterable too, and would be taken letter by letter."""
    if isinstance(items, str | bytes | os.PathLike):
        raise UsageError("a batch takes a list; put the one item in brackets")
    return items
