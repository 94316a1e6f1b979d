"""One picture against another, on the same scale as a search."""

from __future__ import annotations

import os
from dataclasses import fields
from functools import lru_cache

import numpy as np

from logoseek import sample
from logoseek.indexer.decode import Source
from logoseek.indexer.describe import describe_heavy, describe_mark
from logoseek.indexer.member import Member
from logoseek.indexer.picture import Picture
from logoseek.query.ensemble import Ensemble
from logoseek.query.hits import make_hits
from logoseek.query.plan import plan_of
from logoseek.query.presets import resolve
from logoseek.query.probe import describe_query, finish
from logoseek.query.rank import Ranked, Ranker, cuts, on_device, rank
from logoseek.results import Comparison
from logoseek.runtime import devices
from logoseek.runtime.kernel import Device
from logoseek.store.features import Table


def compare(
    a: Source | Picture, b: Source | Picture, *, preset: str | os.PathLike | Ensemble = "default", device: str = "auto"
) -> Comparison:
    """How alike two pictures are: the score and evidence that `a` would get in a search that found `b`.

    Where an ensemble takes statistics over a collection, the bundled sample stands in for one.
    """
    devices.check_name(device)
    first, second, ensemble = Picture.read(a), Picture.read(b), resolve(preset)
    queries, mark = [describe_query(first, ensemble)], _describe_all(second, ensemble.members)
    columns = ensemble.columns
    reference = Table.of(columns, [mark, *_sample(ensemble.members)]) if ensemble.needs_collection else None
    finish(queries, ensemble)

    def ranked(device: Device) -> Ranked:
        ranker = Ranker(queries, on_device(Table.of(columns, [mark]), device), ensemble, device, reference)
        return rank(ranker, device.upload(np.zeros((1, 1), np.int64)), cuts(ensemble, 1, floors=False))

    found = devices.on_device(device if plan_of(ensemble).has_kernels else "cpu", ranked)
    [[hit]] = make_hits(found, ensemble, lambda _: ("", {}))
    if ensemble.carried:
        from logoseek.query.clearance.search import pair_on_grounds

        hit = pair_on_grounds(hit, queries[0], Table.of(columns, [mark]), ensemble)
    return Comparison(**{field.name: getattr(hit, field.name) for field in fields(Comparison)})


def _describe_all(picture: Picture, members: tuple[Member, ...]) -> dict[str, bytes]:
    heavy = {member.column: describe_heavy([picture], member)[0] for member in members if member.heavy}
    return describe_mark(picture, [member for member in members if not member.heavy]) | heavy


@lru_cache(4)
def _sample(members: tuple[Member, ...]) -> list[dict[str, bytes]]:
    return [_describe_all(Picture.read(path), members) for path in sample.paths()]
