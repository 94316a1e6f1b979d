"""The Ray actor that owns one shard's folder."""

from __future__ import annotations

import pickle
import shutil
import threading
from operator import attrgetter

import ray

from logoseek.cluster import direct
from logoseek.cluster.manifest import Place
from logoseek.cluster.shard import Shard
from logoseek.errors import LogoseekError, ShardsAway, StoreError
from logoseek.store import is_index
from logoseek.store.store import Store

CALLS_AT_ONCE = 32


class ShardActor:
    """It starts even when its folder cannot be seen, and then says so to each caller until the folder is back."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._open: dict[tuple[str, bool], Shard] = {}
        self._lock = threading.Lock()
        self._progress: tuple[str, int, int] | None = None
        self._address: direct.Address | None = None

    @ray.method(concurrency_group="status")
    def status(self) -> tuple[str, int, int] | None:
        """How far long work has got since this was last asked. It answers however busy the shard is."""
        progress, self._progress = self._progress, None
        return progress

    @ray.method(concurrency_group="status")
    def address(self) -> direct.Address:
        self._address = self._address or direct.listen(ray.util.get_node_ip_address(), self.run)
        return self._address

    def run(self, message: bytes) -> bytes:
        """Messages are pickled by hand: once for all shards, and faster than Ray does it."""
        mode, method, arguments = pickle.loads(message)
        try:
            owner = self if method in ("create", "discard") else self._shard(*mode)
            return pickle.dumps(attrgetter(method)(owner)(*arguments))
        except LogoseekError as error:
            return pickle.dumps(error)
        except OSError as error:
            return pickle.dumps(StoreError(f"{self._place.name}: {error}"))

    def create(self) -> None:
        Store(self._place.folder, create=True).close()
        self._place.write_label()

    def discard(self) -> None:
        self._close()
        if self._place.folder.exists():
            shutil.rmtree(self._place.folder)

    def _shard(self, device: str, exact: bool) -> Shard:
        place = self._place
        if not is_index(place.folder) or not place.has_label():
            self._close()
            raise ShardsAway({place.name: f"it cannot see its folder, {place.folder}, on the node {place.node}"})
        with self._lock:
            if (device, exact) not in self._open:
                self._open[device, exact] = Shard(place.folder, device, exact, self._tell)
            return self._open[device, exact]

    def _close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    def _tell(self, task: str, done: int, total: int) -> None:
        self._progress = task, done, total


RemoteShard = ray.remote(  # type: ignore[call-overload]
    num_cpus=0,  # A reserved core would be lost to describing, even while no search runs.
    max_restarts=-1,
    max_concurrency=CALLS_AT_ONCE,
    concurrency_groups={"status": 1},
    enable_task_events=False,
)(ShardActor)
