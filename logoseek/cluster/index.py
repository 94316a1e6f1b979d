"""The sharded index that users hold."""

from __future__ import annotations

import heapq
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from logoseek.calls import Changes, IndexCalls, several
from logoseek.cluster import nodes
from logoseek.cluster.describing import on_cluster
from logoseek.cluster.fleet import Fleet
from logoseek.cluster.manifest import Manifest, shard_of, start_folder
from logoseek.cluster.searching import ShardedSearcher
from logoseek.cluster.shard import ARRIVAL
from logoseek.errors import DeviceError, ShardsAway, StoreError, UsageError
from logoseek.marks import Mark, Progress, Record, no_progress
from logoseek.query import tasks
from logoseek.store import codec, is_sharded
from logoseek.store.cache import ResultCache
from logoseek.store.folder import CACHE, SHARDS

if TYPE_CHECKING:
    from logoseek.query.search import Searcher

MOST_SHARDS = 1000
PAGE_MARKS = 256


class ShardedIndex(IndexCalls):
    """The calls of `Index`, over shards on Ray. Any number of threads and processes may use it at once."""

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        *,
        readonly: bool = False,
        device: str = "auto",
        cache: bool = False,
        exact: bool = False,
        progress: Progress = no_progress,
    ) -> None:
        self._folder, self._manifest, self._readonly = folder, manifest, readonly
        self._device = "cpu"
        self._fleet = Fleet(manifest.places(folder), device, exact, progress)
        self._cache = ResultCache(folder / CACHE) if cache else None
        self._searcher = ShardedSearcher(self._fleet, self._cache, device, exact)
        self._arrival, self._lock = 0, threading.Lock()

    @classmethod
    def open(
        cls,
        path: str | os.PathLike,
        address: str | None = None,
        *,
        readonly: bool = False,
        device: str = "auto",
        cache: bool = True,
        exact: bool = False,
        progress: Progress | None = None,
    ) -> Self:
        """`address` is a Ray head's HOST:PORT, `local` for a private Ray, or None if this process has joined one."""
        folder = Path(path).resolve()
        manifest = Manifest.read(folder)
        if not manifest.complete:
            raise StoreError(f"the making of {folder} was interrupted; run `logoseek shard` again")
        if device not in ("auto", "cpu", "cuda"):
            raise UsageError(f"the device is auto, cpu or cuda, not {device!r}")
        if device == "cuda" and not manifest.gpus:
            raise DeviceError(f'cannot use CUDA: the shards reserve no GPU; set "gpus" in {folder / SHARDS}')
        nodes.connect(address)
        options: dict[str, Any] = {"readonly": readonly, "device": device, "cache": cache, "exact": exact}
        return cls(folder, manifest, progress=progress or no_progress, **options)

    @classmethod
    def create(
        cls,
        path: str | os.PathLike,
        address: str | None = None,
        *,
        shards: int,
        source: IndexCalls | None = None,
        on: Sequence[str] | None = None,
        data: str | os.PathLike | None = None,
        gpus: float = 0,
        progress: Progress | None = None,
    ) -> Self:
        """Make a sharded index: empty, or with the marks and stored features of `source`, which is left as it is.

        Shards are dealt to the nodes named in `on`, or else to all. `data` is the folder that holds them on each node,
        and is `path` unless given. Each shard reserves `gpus`, which may be a fraction.
        """
        if isinstance(shards, bool) or not isinstance(shards, int) or not 1 <= shards <= MOST_SHARDS:
            raise UsageError(f"an index has from 1 to {MOST_SHARDS:,} shards, not {shards!r}")
        if not 0 <= gpus <= 1:
            raise UsageError(f"a shard reserves from 0 to 1 GPU, not {gpus!r}")
        if data is not None and not Path(data).is_absolute():
            raise UsageError(f"the data folder must be a full path, since it is used on every node, unlike {data}")
        folder = Path(path).resolve()
        nodes.connect(address)
        dealt = _deal(shards, on, gpus)
        if is_sharded(folder) and not (unfinished := Manifest.read(folder)).complete:
            cls(folder, unfinished)._discard()
        start_folder(folder)
        manifest = Manifest(secrets.token_hex(8), dealt, None if data is None else str(data), gpus, complete=False)
        manifest.write(folder)
        with cls(folder, manifest, progress=progress or no_progress) as index:
            index._fleet.all("create")
            if source is not None:
                index._copy(source, progress or no_progress)
        replace(manifest, complete=True).write(folder)
        return cls.open(folder, progress=progress)

    def close(self) -> None:
        """The shards go on running, for other callers."""
        self._fleet.close()
        if self._cache:
            self._cache.close()

    def stop(self) -> None:
        """End the shards' processes, to free their memory and GPUs. The next call on the index starts them again."""
        self._fleet.stop()

    @property
    def path(self) -> Path:
        return self._folder

    @property
    def generation(self) -> int:
        return sum(self._fleet.all("get_generation"))

    def update_many(self, changes: Changes) -> None:
        """None is applied if one is wrong. Each shard then commits its own."""
        self._require_writable()
        calls = self._by_shard((id, (id, dict(details))) for id, details in changes)
        if len(calls) > 1:
            self._fleet.each("rehearse_update", calls)
        self._fleet.insist("update_many", calls)

    def remove_many(self, ids: Iterable[str]) -> list[str]:
        """Remove marks, in one commit on each shard, and return the ids that were there."""
        self._require_writable()
        ids = list(several(ids))
        removed = set().union(*self._fleet.each("remove_many", self._by_shard((id, id) for id in ids)).values())
        return [id for id in dict.fromkeys(ids) if id in removed]

    def get(self, id: str) -> Mark:
        return self._fleet.one(self._shard_of(id), "get", id)

    def marks(self, *, pictures: bool = True, after: str | None = None) -> Iterator[Mark]:
        """Every mark, in the order of the ids. Shards are read in pages, so changes made meanwhile may show."""

        def listing(shard: int, last: str | None) -> Iterator[Mark]:
            while page := self._fleet.one(shard, "marks_page", last, PAGE_MARKS, pictures):
                yield from page
                last = page[-1].id

        listings = (listing(shard, after) for shard in range(len(self._fleet)))
        return heapq.merge(*listings, key=lambda mark: codec.text_key(mark.id))

    def records(self) -> Iterator[Record]:
        """Every mark with its stored features, oldest first. Changes made meanwhile may show."""

        def listing(shard: int) -> Iterator[tuple[bytes, Record]]:
            page, start = self._fleet.one(shard, "records_page", 0, PAGE_MARKS)
            while page:
                yield from ((record.features.pop(ARRIVAL, b""), record) for record in page)
                page, start = self._fleet.one(shard, "records_page", start, PAGE_MARKS)

        merged = heapq.merge(*map(listing, range(len(self._fleet))), key=lambda entry: entry[0])
        return (record for _, record in merged)

    def __len__(self) -> int:
        return sum(self._fleet.all("__len__"))

    def __contains__(self, id: object) -> bool:
        return isinstance(id, str) and self._fleet.one(self._shard_of(id), "__contains__", id)

    def fields(self) -> list[str]:
        return sorted(set().union(*self._fleet.all("fields")))

    def info(self) -> dict[str, Any]:
        infos = self._fleet.all("info")
        return infos[0] | {
            **{name: sum(info[name] for info in infos) for name in ("marks", "generation", "bytes")},
            "fields": sorted({field for info in infos for field in info["fields"]}),
            "features": sorted({name for info in infos for name in info["features"]} - {ARRIVAL}),
            "writable": all(info["writable"] for info in infos) and not self._readonly,
            "shards": {
                place.name: {"node": place.node, "marks": info["marks"], "device": info["device"]}
                for place, info in zip(self._fleet.places, infos, strict=True)
            },
        }

    def is_prepared(self, preset: Any = "default") -> bool:
        from logoseek.query.presets import resolve

        return all(self._fleet.all("is_prepared", resolve(preset)))

    def check(self) -> list[str]:
        found = zip(self._fleet.places, self._fleet.all("check"), strict=True)
        return [f"{place.name}: {problem}" for place, problems in found for problem in problems]

    def backup(self, path: str | os.PathLike) -> None:
        """Make a sharded index at `path`. Each shard copies its own snapshot to that path on its own node."""
        folder, manifest = Path(path).resolve(), replace(self._manifest, data=None)
        start_folder(folder)
        self._fleet.each("backup_to", {shard: (place,) for shard, place in enumerate(manifest.places(folder))})
        manifest.write(folder)

    def _spread(self, jobs: int | None) -> Callable[..., Iterator[tuple[Any, Any]]]:
        return partial(tasks.in_order if jobs == 0 else on_cluster, jobs=jobs)

    def _refresh(self) -> None:
        self._fleet.all("_refresh")

    def _commit(self, records: Sequence[Record]) -> None:
        with self._lock:
            first = max(self._arrival, time.time_ns())
            self._arrival = first + len(records)
        stamped = (
            replace(record, features=record.features | {ARRIVAL: codec.number_key(arrival)})
            for arrival, record in enumerate(records, first)
        )
        self._fleet.insist("add_records", self._by_shard((record.id, record) for record in stamped))

    def _searching(self) -> Searcher:
        return self._searcher

    def _shard_of(self, id: object) -> int:
        return shard_of(id, len(self._fleet))

    def _by_shard(self, items: Iterable[tuple[object, Any]]) -> dict[int, tuple[list[Any]]]:
        """From pairs of an id and an item, the one argument of each shard that is concerned."""
        calls: dict[int, tuple[list[Any]]] = {}
        for id, item in items:
            calls.setdefault(self._shard_of(id), ([],))[0].append(item)
        return calls

    def _copy(self, source: IndexCalls, progress: Progress) -> None:
        generation, total = source.generation, len(source)

        def records() -> Iterator[Record]:
            for done, record in enumerate(source.records(), 1):
                yield record
                progress("Copying", done, total)

        self.add_records(records())
        self._refresh()
        if source.generation != generation:
            raise StoreError(f"{source.path} changed while it was being copied; stop its writers and try again")

    def _discard(self) -> None:
        with suppress(ShardsAway), closing(self):
            self._fleet.all("discard")
        self._fleet.stop()
        (self._folder / SHARDS).unlink()


def _deal(shards: int, on: Sequence[str] | None, gpus: float) -> list[str]:
    """The name of each shard's node."""
    running = nodes.live_nodes()
    names = sorted(running) if on is None else list(several(on))
    if not names:
        raise UsageError("no node has a name; start nodes with `logoseek node`")
    dealt = [names[shard % len(names)] for shard in range(shards)]
    for name in dict.fromkeys(dealt):
        if len(running.get(name, ())) != 1:
            known = ", ".join(sorted(running))
            raise UsageError(f"exactly one running node must be named {name!r}; the names are {known}")
        if (wanted := gpus * dealt.count(name)) > (has := running[name][0].get("GPU", 0)):
            raise DeviceError(f"the shards on the node {name} would reserve {wanted:g} GPUs, and it has {has:g}")
    return dealt
