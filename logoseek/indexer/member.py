"""The contract that every member of an ensemble keeps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from logoseek.indexer.part import Part

PARTS_VERSION = 1
"""Raise this when marks are cleaned or cut differently: it renames every column, so all features are recomputed."""


@dataclass(frozen=True)
class Pairs:
    """A batch of comparisons: pair i is `queries[query_rows[i]]` against `marks[mark_rows[i]]`."""

    queries: np.ndarray
    marks: np.ndarray
    query_rows: np.ndarray
    mark_rows: np.ndarray
    transforms: np.ndarray
    """(n, 6) float32 affine maps (a, b, c, d, e, f) from the query part's unit frame to the mark part's."""
    aligned: bool = False
    """Whether the transforms come from an alignment. Otherwise they only turn and mirror."""


@dataclass(frozen=True, kw_only=True)
class Member(ABC):
    """One way to describe a part and compare two descriptions. Subclasses are frozen dataclasses of options."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when `describe` changes, and indexes recompute the features from their stored pictures."""
    comparison_options: ClassVar[tuple[str, ...]] = ()
    """The options that `describe` ignores. Members that differ only in these share their stored features."""
    posed: ClassVar[bool] = False
    """A posed member's features change as a part turns, so a query has a row for each pose that it tries."""
    heavy: ClassVar[bool] = False
    """A heavy member holds a model. It describes in batches in the calling process, never in workers."""
    threaded: ClassVar[bool] = False
    """A threaded member describes in a few long calls that release the GIL, so a lone query gives it a thread."""

    whole: bool = False
    """Describe the picture as it is, once, instead of each of its cleaned parts."""
    first_part: bool = False
    """Describe only the first part, which is the whole mark, cleaned. Alignments are restated to suit."""

    @cached_property
    def column_prefix(self) -> str:
        """How the names of this member's columns begin, whatever its options. Any other of its columns is outdated."""
        return f"{self.name}/{PARTS_VERSION}.{self.version}("

    @cached_property
    def column(self) -> str:
        """The name under which the features are stored."""
        ignored = (*self.comparison_options, *(() if self.first_part else ("first_part",)))
        options = (f"{f.name}={getattr(self, f.name)}" for f in fields(self) if f.name not in ignored)
        return f"{self.column_prefix}{','.join(options)})"

    @property
    def one_row(self) -> bool:
        return self.whole or self.first_part

    @property
    def by_pose(self) -> bool:
        return self.posed and not self.one_row

    @property
    @abstractmethod
    def dtype(self) -> np.dtype:
        """The element type of the features."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The length of one part's features."""

    @abstractmethod
    def describe(self, part: Part) -> np.ndarray:
        """The part's features: (width,) of dtype."""

    def describe_many(self, parts: Sequence[Part]) -> np.ndarray:
        table = np.empty((len(parts), self.width), self.dtype)
        for row, part in enumerate(parts):
            table[row] = self.describe(part)
        return table

    def describe_poses(self, first: Part) -> np.ndarray:
        """A posed member's rows for a query's first part, one for each pose."""
        raise NotImplementedError

    def describe_others(self, parts: Sequence[Part]) -> np.ndarray:
        """A posed member's rows for a query's other parts, upright."""
        return self.describe_many(parts)

    @abstractmethod
    def distances(self, pairs: Pairs) -> np.ndarray:
        """(n,) float32, 0 for equal parts."""

    def scores(self, pairs: Pairs) -> np.ndarray:
        """(n, 2): each pair's distance, and its similarity from 0 to 1, by default Cyganek's (37)."""
        distances = self.distances(pairs)
        return np.column_stack([distances, 1 / (1 + distances)])

    @property
    def needs_collection(self) -> bool:
        """Whether `fitted` makes the distances depend on what else is indexed."""
        return False

    def fitted(self, features: np.ndarray) -> Self:
        """This member, adapted to a table of the collection's features."""
        return self


@dataclass(frozen=True, kw_only=True)
class Signature(Member):
    """A member whose features also go into FAISS, and so can make the shortlist."""

    local: ClassVar[bool] = False
    """A local member has many vectors for a part, and they vote for marks."""

    def counts(self, features: np.ndarray) -> np.ndarray | int:
        """How many vectors each row of features has."""
        return 1

    @abstractmethod
    def vectors(self, features: np.ndarray) -> np.ndarray:
        """(n, width) features to (n, d) float32 vectors. Unrelated parts lie about 1 apart, by Euclidean distance."""
