"""One picture against another, on the same scale as a search."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from logoseek import sample
from logoseek.indexer.describe import describe_heavy, describe_mark
from logoseek.indexer.member import Device, Member
from logoseek.indexer.picture import Picture
from logoseek.query.collection import Described
from logoseek.query.ensemble import Ensemble
from logoseek.query.probe import describe_query
from logoseek.query.rank import rank
from logoseek.results import Comparison


def compare(query: Picture, mark: Picture, ensemble: Ensemble, device: Device = "cpu") -> Comparison:
    """Where an ensemble takes statistics over a collection, the bundled sample stands in for one."""
    others = _reference(ensemble.members) if ensemble.needs_collection else []
    collection = Described([describe_all(mark, ensemble.members), *others], visible=1)
    return rank([describe_query(query, ensemble)], collection, ensemble, k=1, device=device, among=np.arange(1))[0][0][
        1
    ]


def describe_all(picture: Picture, members: tuple[Member, ...]) -> dict[str, bytes]:
    heavy = {member.column: describe_heavy([picture], member)[0] for member in members if member.heavy}
    return describe_mark(picture, [member for member in members if not member.heavy]) | heavy


@lru_cache(4)
def _reference(members: tuple[Member, ...]) -> list[dict[str, bytes]]:
    return [describe_all(Picture.read(path), members) for path in sample.paths()]
