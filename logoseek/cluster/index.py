"""The sharded index that users hold."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from logoseek.cluster import nodes
from logoseek.cluster.catalogue import ShardedCatalogue
from logoseek.cluster.describing import on_cluster
from logoseek.cluster.fleet import Fleet
from logoseek.cluster.manifest import Manifest, start_folder
from logoseek.cluster.searching import ShardedSearcher
from logoseek.errors import DeviceError, ShardsAway, StoreError, UsageError
from logoseek.index import Index, several
from logoseek.query.search import Searcher
from logoseek.runtime import devices
from logoseek.runtime.workers import in_order
from logoseek.store import is_sharded
from logoseek.store.cache import ResultCache
from logoseek.store.folder import CACHE, SHARDS
from logoseek.store.marks import Progress, Record, no_progress

MOST_SHARDS = 1000


class ShardedIndex(Index):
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
        self._fleet = Fleet(manifest.places(folder), device, exact, progress)
        catalogue: Any = ShardedCatalogue(folder, manifest, self._fleet)
        results = ResultCache(folder / CACHE) if cache else None
        super().__init__(catalogue, results, readonly=readonly, device="cpu", exact=exact)

    @classmethod
    def open(  # type: ignore[override]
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
        devices.check_name(device)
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
        source: Index | None = None,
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

    def stop(self) -> None:
        """End the shards' processes, to free their memory and GPUs. The next call on the index starts them again."""
        self._fleet.stop()

    def _workers(self, jobs: int | None) -> Callable[..., Iterator[tuple[Any, Any]]]:
        return in_order if jobs == 0 else on_cluster

    def _new_searcher(self) -> Searcher:
        return ShardedSearcher(self._fleet, self._catalogue, self._cache, self._exact)

    def _copy(self, source: Index, progress: Progress) -> None:
        generation, total = source.generation, len(source)

        def records() -> Iterator[Record]:
            for done, record in enumerate(source.records(), 1):
                yield record
                progress("Copying", done, total)

        self.add_records(records())
        self._refresh(None)
        if source.generation != generation:
            raise StoreError(f"{source.path} changed while it was being copied; stop its writers and try again")

    def _discard(self) -> None:
        with suppress(ShardsAway), closing(self):
            self._fleet.all("discard")
        self._fleet.stop()
        (self.path / SHARDS).unlink()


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
