"""The vectors of the default preset's shortlist, for work that is done outside an index."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from logoseek.indexer.describe import BOXES, PARTS, describe_mark
from logoseek.indexer.picture import Picture
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.presets import LAYOUT, PIXELS, resolve
from logoseek.query.probe import describe_query
from logoseek.store.features import Table
from logoseek.store.marks import Record

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.indexer.decode import Source

MARKS_AT_ONCE = 1024


@dataclass(frozen=True)
class Signed:
    """A mark with a row for each part. The first part is the whole mark."""

    id: str
    meta: dict[str, Any]
    vectors: np.ndarray
    boxes: np.ndarray
    digest: bytes
    """The same for marks with the very same picture."""


def shortlist() -> Shortlist:
    return resolve("default").shortlists[0]


def stored(index: Index) -> Iterator[Signed]:
    """Every mark, from one snapshot, in the order of `Index.records`."""
    records, members = index.records(), shortlist().members
    while some := list(islice(records, MARKS_AT_ONCE)):
        features = list(map(_features, some))
        table = Table.of([BOXES, *members], features)
        vectors, boxes, starts = shortlist().vectors(table.columns), table.columns[PARTS], table.starts
        for record, own, start, end in zip(some, features, starts, starts[1:], strict=False):
            yield Signed(record.id, record.meta, vectors[start:end], boxes[start:end], own[PIXELS.column])


def probes(picture: Source) -> np.ndarray:
    """A query's vectors, to look up by Euclidean distance: the whole in each pose, upright first, then its parts."""
    return describe_query(Picture.read(picture), Ensemble("probes", [Stage({LAYOUT: 1})], [shortlist()])).probes[
        shortlist().key
    ]


def _features(record: Record) -> dict[str, bytes]:
    members = (*shortlist().members, PIXELS)
    if PARTS in record.features and all(member.column in record.features for member in members):
        return record.features
    return describe_mark(Picture.from_bytes(record.picture), members)
