"""The calls of `Catalogue`, over shards. An id belongs to one shard."""

from __future__ import annotations

import heapq
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from logoseek.cluster.fleet import Fleet
from logoseek.cluster.manifest import Manifest, shard_of, start_folder
from logoseek.cluster.shard import ARRIVAL
from logoseek.store import codec
from logoseek.store.absent import sentences
from logoseek.store.catalogue import Changes, FeatureSizes
from logoseek.store.facets import Question, Tally
from logoseek.store.listing import Page
from logoseek.store.marks import Mark, Record
from logoseek.where import Condition

PAGE_MARKS = 256


class ShardedCatalogue:
    def __init__(self, folder: Path, manifest: Manifest, fleet: Fleet) -> None:
        self.folder, self._manifest, self._fleet = folder, manifest, fleet
        self._arrival, self._lock = 0, threading.Lock()

    def add(self, records: Sequence[Record]) -> None:
        with self._lock:
            first = max(self._arrival, time.time_ns())
            self._arrival = first + len(records)
        stamped = (
            replace(record, features=record.features | {ARRIVAL: codec.number_key(arrival)})
            for arrival, record in enumerate(records, first)
        )
        self._fleet.insist("catalogue.add", self._by_shard((record.id, record) for record in stamped))

    def update(self, changes: Changes) -> None:
        """None is applied if one is wrong. Each shard then commits its own."""
        calls = self._by_shard((id, (id, dict(details))) for id, details in changes)
        if len(calls) > 1:
            self._fleet.each("catalogue.update", {shard: (*own, True) for shard, own in calls.items()})
        self._fleet.insist("catalogue.update", calls)

    def remove(self, ids: Sequence[str]) -> list[str]:
        removed = set().union(*self._fleet.each("catalogue.remove", self._by_shard((id, id) for id in ids)).values())
        return [id for id in dict.fromkeys(ids) if id in removed]

    def get(self, id: str) -> Mark:
        return self._fleet.one(shard_of(id, len(self._fleet)), "catalogue.get", id)

    def has(self, id: object) -> bool:
        return isinstance(id, str) and self._fleet.one(shard_of(id, len(self._fleet)), "catalogue.has", id)

    def marks(self, pictures: bool, after: str | None) -> Iterator[Mark]:
        """Shards are read in pages, so changes made meanwhile may show."""

        def listing(shard: int, last: str | None) -> Iterator[Mark]:
            while page := self._fleet.one(shard, "marks_page", last, PAGE_MARKS, pictures):
                yield from page
                last = page[-1].id

        listings = (listing(shard, after) for shard in range(len(self._fleet)))
        return heapq.merge(*listings, key=lambda mark: codec.text_key(mark.id))

    def marks_from(self, paths: Sequence[str], digests: Sequence[str]) -> list[Mark]:
        return list(heapq.merge(*self._fleet.all("catalogue.marks_from", paths, digests), key=lambda mark: mark.id))

    def records(self) -> Iterator[Record]:
        def listing(shard: int) -> Iterator[tuple[bytes, Record]]:
            page, start = self._fleet.one(shard, "records_page", 0, PAGE_MARKS)
            while page:
                yield from ((record.features.pop(ARRIVAL, b""), record) for record in page)
                page, start = self._fleet.one(shard, "records_page", start, PAGE_MARKS)

        merged = heapq.merge(*map(listing, range(len(self._fleet))), key=lambda entry: entry[0])
        return (record for _, record in merged)

    def count(self) -> int:
        return sum(self._fleet.all("catalogue.count"))

    def generation(self) -> int:
        return sum(self._fleet.all("catalogue.generation"))

    def fields(self) -> list[str]:
        return sorted(set().union(*self._fleet.all("catalogue.fields")))

    def absent_values(self, conditions: tuple[Condition, ...]) -> list[str]:
        return sentences(*self._fleet.all("catalogue.absent", conditions))

    def pages(self, conditions: tuple[Condition, ...], after: str | None, limit: int) -> list[Page]:
        return [page for [page] in self._fleet.all("catalogue.pages", conditions, after, limit)]

    def tallies(self, question: Question) -> list[Tally]:
        return [tally for [tally] in self._fleet.all("catalogue.tallies", question)]

    def columns(self) -> list[str]:
        return sorted(set().union(*self._fleet.all("catalogue.columns")))

    def has_columns(self, columns: Sequence[str]) -> bool:
        return all(self._fleet.all("catalogue.has_columns", columns))

    def info(self, device: str) -> dict[str, Any]:
        infos = self._fleet.all("catalogue.info", self._fleet.device)
        return infos[0] | {
            **{name: sum(info[name] for info in infos) for name in ("marks", "generation", "bytes")},
            "fields": sorted({field for info in infos for field in info["fields"]}),
            "features": sorted({name for info in infos for name in info["features"]} - {ARRIVAL}),
            "writable": all(info["writable"] for info in infos),
            "shards": {
                place.name: {"node": place.node, "marks": info["marks"], "device": info["device"]}
                for place, info in zip(self._fleet.places, infos, strict=True)
            },
        }

    def check(self) -> list[str]:
        found = zip(self._fleet.places, self._fleet.all("catalogue.check"), strict=True)
        return [f"{place.name}: {problem}" for place, problems in found for problem in problems]

    def feature_sizes(self) -> FeatureSizes:
        return [group for groups in self._fleet.all("catalogue.feature_sizes") for group in groups]

    def backup(self, folder: Path) -> None:
        """Each shard copies its own snapshot to that path on its own node."""
        folder, manifest = folder.resolve(), replace(self._manifest, data=None)
        start_folder(folder)
        self._fleet.each("backup", {shard: (place,) for shard, place in enumerate(manifest.places(folder))})
        manifest.write(folder)

    def require_writable(self) -> None:
        """Each shard refuses for itself."""

    def close(self) -> None:
        """The shards go on running, for other callers."""
        self._fleet.close()

    def _by_shard(self, items: Iterable[tuple[object, Any]]) -> dict[int, tuple[list[Any]]]:
        """From pairs of an id and an item, the one argument of each shard that is concerned."""
        calls: dict[int, tuple[list[Any]]] = {}
        for id, item in items:
            calls.setdefault(shard_of(id, len(self._fleet)), ([],))[0].append(item)
        return calls
