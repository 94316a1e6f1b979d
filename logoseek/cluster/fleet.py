"""The caller's side of the actors: finding or starting them, calling many at once, and telling when one is away."""

from __future__ import annotations

import pickle
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from logoseek import __version__
from logoseek.cluster import direct, nodes
from logoseek.cluster.actor import RemoteShard
from logoseek.cluster.manifest import Place
from logoseek.errors import LogoseekError, ShardsAway, StoreError
from logoseek.store import codec
from logoseek.store.marks import Progress

NAMESPACE = "logoseek"
LOOK_SECONDS = 0.5
"""A call that takes longer is checked on this often. The work itself may take any time."""
SILENT_SECONDS = 60.0
WRITE_PATIENCE_SECONDS = 120.0
NODE_SHARE = 0.001
DIRECT_CALLS = {"nearest", "score", "survey", "weigh", "searcher.stamp", "catalogue.fields", "catalogue.has_columns"}
"""They change no mark, so one whose connection breaks is simply made again through Ray."""


class Fleet:
    """Actors outlive the process that starts them, so that every caller of one index shares them."""

    def __init__(self, places: Sequence[Place], device: str, exact: bool, progress: Progress) -> None:
        self.places, self._progress = places, progress
        self.device = device if places[0].gpus else "cpu"
        self._mode = (self.device, exact)
        self._actors = [_actor(place) for place in places]
        self._answering: dict[int, direct.Connections] = {}
        self._closed = False

    def __len__(self) -> int:
        return len(self.places)

    def close(self) -> None:
        self._closed = True
        self._answering.clear()

    def stop(self) -> None:
        for actor in self._actors:
            ray.kill(actor)
        self._answering.clear()

    def one(self, shard: int, method: str, *arguments: Any) -> Any:
        return self.each(method, {shard: arguments})[shard]

    def all(self, method: str, *arguments: Any, shards: Iterable[int] | None = None) -> list[Any]:
        calls = dict.fromkeys(range(len(self)) if shards is None else shards, arguments)
        return list(self.each(method, calls).values())

    def each(self, method: str, calls: Mapping[int, tuple]) -> dict[int, Any]:
        """Each shard's result for its own arguments. `ShardsAway` names all that gave none."""
        return _settled(self._outcomes(method, calls))

    def insist(self, method: str, calls: Mapping[int, tuple]) -> None:
        """Make changes that are safe to make twice, waiting a while for shards that are away."""
        deadline = time.monotonic() + WRITE_PATIENCE_SECONDS
        while True:
            outcomes = self._outcomes(method, calls)
            calls = {shard: calls[shard] for shard, outcome in outcomes.items() if isinstance(outcome, ShardsAway)}
            try:
                _settled(outcomes)
                return
            except ShardsAway as away:
                if time.monotonic() > deadline:
                    raise
                self._progress(f"Waiting for {', '.join(away.causes)}", len(self) - len(calls), len(self))
                time.sleep(LOOK_SECONDS)

    def _outcomes(self, method: str, calls: Mapping[int, tuple]) -> dict[int, Any]:
        if self._closed:
            raise StoreError("the sharded index has been closed")
        messages = {id(arguments): arguments for arguments in calls.values()}
        pickled = {key: pickle.dumps((self._mode, method, arguments)) for key, arguments in messages.items()}
        own = {shard: pickled[id(arguments)] for shard, arguments in calls.items()}
        sent = {shard: self._send(shard, message, method in DIRECT_CALLS) for shard, message in own.items()}
        return {shard: self._receive(shard, sent[shard], message) for shard, message in own.items()}

    def _send(self, shard: int, message: bytes, directly: bool) -> Any:
        """Nothing is left queued for an absent actor, which would carry it out after the caller had given up."""
        if (connections := self._answering.get(shard)) is None:
            try:
                self._require_node(shard)
                self._actors[shard] = _actor(self.places[shard])
                connections = direct.Connections(self._wait(shard, self._actors[shard].address.remote()))
            except ShardsAway as away:
                return away
            self._answering[shard] = connections
        return (directly and connections.send(message)) or self._actors[shard].run.remote(message)

    def _receive(self, shard: int, sent: Any, message: bytes) -> Any:
        connections = self._answering.get(shard)
        try:
            reply = sent if isinstance(sent, ShardsAway) else pickle.loads(self._wait(shard, sent))
        except ShardsAway as away:
            return away
        except direct.FAILURES:
            if not isinstance(sent, Connection):
                raise
            self._answering.pop(shard, None)
            return self._receive(shard, self._send(shard, message, False), message)
        if connections and isinstance(sent, Connection):
            connections.idle.append(sent)
        return reply

    def _wait(self, shard: int, reference: Any) -> Any:
        status, heard = None, time.monotonic()
        try:
            while True:
                if not isinstance(reference, Connection):
                    with suppress(GetTimeoutError):
                        return ray.get(reference, timeout=LOOK_SECONDS)
                elif reference.poll(LOOK_SECONDS):
                    return reference.recv_bytes()
                self._require_node(shard)
                if status is None:
                    status = self._actors[shard].status.remote()
                if ray.wait([status], timeout=0)[0]:
                    if work := ray.get(status):
                        self._progress(f"{work[0]} on {self.places[shard].name}", work[1], work[2])
                    status, heard = None, time.monotonic()
                elif time.monotonic() - heard > SILENT_SECONDS:
                    hint = "; its node may have no free GPU" if self.places[shard].gpus else ""
                    raise self._away(shard, f"it has not answered for {SILENT_SECONDS:.0f} s{hint}")
        except RayTaskError:
            raise
        except RayError:
            raise self._away(shard, f"its process on the node {self.places[shard].node} has stopped") from None

    def _require_node(self, shard: int) -> None:
        node = self.places[shard].node
        if not nodes.is_local() and node not in nodes.live_nodes():
            raise self._away(shard, f"its node, {node}, is not running")

    def _away(self, shard: int, cause: str) -> ShardsAway:
        self._answering.pop(shard, None)
        return ShardsAway({self.places[shard].name: cause})


def _actor(place: Place) -> Any:
    """The shard's actor, started if need be. A private Ray has one node, which stands for all."""
    name = f"{place.name}-{codec.short_key(ascii((place, __version__)).encode()).hex()}"
    return RemoteShard.options(
        name=name,
        namespace=NAMESPACE,
        lifetime="detached",
        get_if_exists=True,
        num_gpus=place.gpus,
        resources={} if nodes.is_local() else {nodes.NODE_PREFIX + place.node: NODE_SHARE},
    ).remote(place)


def _settled(outcomes: dict[int, Any]) -> dict[int, Any]:
    causes: dict[str, str] = {}
    for outcome in outcomes.values():
        if isinstance(outcome, ShardsAway):
            causes |= outcome.causes
        elif isinstance(outcome, LogoseekError):
            raise outcome
    if causes:
        raise ShardsAway(causes)
    return outcomes
