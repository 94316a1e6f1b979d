"""A query's description: everything that ranking needs, with no need of an index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logoseek.indexer import poses
from logoseek.indexer.describe import boxes
from logoseek.indexer.part import Part
from logoseek.indexer.parts import QUERY_PARTS, QUERY_PRIOR, split
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Crop, Picture
from logoseek.query.ensemble import Ensemble, Shortlist


@dataclass(eq=False)
class Query:
    boxes: np.ndarray
    """(parts, 4) in the original's pixels."""
    features: dict[str, np.ndarray]
    """For each column, a row for each part; for each probe if the member is posed; or one for the whole."""
    probes: dict[str, np.ndarray]
    """For each shortlist's key, the vectors to look up."""
    waiting: dict[str, list[Part]]
    """What heavy members have yet to describe."""


def read_query(ensemble: Ensemble, crop: Crop | None, source: Any) -> Query:
    return describe_query(Picture.read(source, crop=crop), ensemble)


def describe_query(picture: Picture, ensemble: Ensemble) -> Query:
    parts = split(picture.rgb, most=QUERY_PARTS, least_prior=QUERY_PRIOR)
    query = Query(boxes(picture, parts), {}, {}, {})
    for member in ensemble.members:
        seen = [plain_part(picture.rgb)] if member.whole else parts
        if member.heavy:
            query.waiting[member.column] = seen
        else:
            query.features[member.column] = (member.describe_poses if member.by_pose else member.describe_many)(seen)
    _add_probes(query, ensemble)
    return query


def finish(queries: Sequence[Query], ensemble: Ensemble) -> None:
    """Run the heavy members, on the whole batch at once."""
    for member in ensemble.members:
        if member.heavy and (unfinished := [query for query in queries if member.column in query.waiting]):
            rows = member.describe_many([part for query in unfinished for part in query.waiting[member.column]])
            for query in unfinished:
                query.features[member.column], rows = np.split(rows, [len(query.waiting.pop(member.column))])
                _add_probes(query, ensemble)


def _add_probes(query: Query, ensemble: Ensemble) -> None:
    for shortlist in ensemble.shortlists:
        if shortlist.key not in query.probes and all(m.column in query.features for m in shortlist.members):
            query.probes[shortlist.key] = _probes(query, shortlist)


def _probes(query: Query, shortlist: Shortlist) -> np.ndarray:
    if not shortlist.posed:
        return shortlist.vectors(query.features)
    probe, part = poses.lookups(len(query.boxes))
    pieces = ((m, shortlist.scaled(m, query.features[m.column])) for m in shortlist.members)
    return np.hstack([vectors[probe if member.by_pose else part] for member, vectors in pieces])
