"""A query's description: everything that ranking needs, with no need of an index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from logoseek.indexer import poses
from logoseek.indexer.describe import boxes, seen_by
from logoseek.indexer.member import Member
from logoseek.indexer.part import Part
from logoseek.indexer.parts import QUERY_PARTS, QUERY_PRIOR, parts_of
from logoseek.indexer.picture import Crop, Picture
from logoseek.query.ensemble import Ensemble, Shortlist
from logoseek.runtime.threads import aside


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
    name: str | None = None
    """The mark's own name, where a table gives one."""

    @classmethod
    def of_words(cls, name: str | None) -> Query:
        return cls(np.zeros((0, 4), np.float32), {}, {}, {}, name)

    @property
    def has_picture(self) -> bool:
        return len(self.boxes) > 0


class Named(NamedTuple):
    """A query in a batch that has a name of its own. A word mark has no picture."""

    picture: Any
    name: str | None


def read_query(ensemble: Ensemble, crop: Crop | None, source: Any, threads: int = 1) -> Query:
    return describe_query(Picture.read(source, crop=crop), ensemble, threads)


def describe_query(picture: Picture, ensemble: Ensemble, threads: int = 1) -> Query:
    """With a second thread, threaded members describe the first part while the others are cut, and then the others."""
    light, cutting = [member for member in ensemble.members if not member.heavy], parts_of(picture.rgb, QUERY_PRIOR)
    parts, features = [next(cutting)], {}

    def describe(members: list[Member]) -> None:
        for member in members:
            features[member.column] = (
                member.describe_poses(parts[0])
                if member.by_pose
                else member.describe_many(seen_by(member, picture, parts))
            )

    early = [member for member in light if member.threaded and (member.one_row or member.by_pose)]
    late = [member for member in light if member.threaded and member not in early]
    with aside(partial(describe, early), threads):
        parts += islice(cutting, QUERY_PARTS - 1)
        with aside(partial(describe, late), threads):
            describe([member for member in light if not member.threaded])
            others = {m.column: m.describe_others(parts[1:]) for m in light if m.by_pose and len(parts) > 1}
    features |= {column: np.concatenate([features[column], rows]) for column, rows in others.items()}
    waiting = {member.column: seen_by(member, picture, parts) for member in ensemble.members if member.heavy}
    _add_probes(query := Query(boxes(picture, parts), features, {}, waiting), ensemble)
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
