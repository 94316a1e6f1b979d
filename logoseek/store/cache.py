"""A bounded cache of results in an LMDB file of its own. It never fails a search: at worst it misses."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path

import lmdb

from logoseek.errors import StoreError
from logoseek.store import codec
from logoseek.store.environment import Environment
from logoseek.store.folder import LOCK_SUFFIX
from logoseek.store.forks import no_fork
from logoseek.store.transaction import MAIN

LIMIT_BYTES = 64 << 20
LARGEST_SHARE = 64
"""A result bigger than this part of the limit is not kept."""

_DAMAGE = (
    lmdb.InvalidError,
    lmdb.CorruptedError,
    lmdb.PageNotFoundError,
    lmdb.VersionMismatchError,
    lmdb.BadTxnError,
    lmdb.MapFullError,
)


class ResultCache:
    def __init__(self, path: Path, limit: int = LIMIT_BYTES) -> None:
        self._path, self._limit = path, limit
        self._lock = threading.Lock()
        self._environment: Environment | None = None

    def get(self, key: bytes) -> bytes | None:
        with no_fork.lock, self._lock:
            try:
                with self._open().read() as transaction:
                    return bytes(codec.unseal(key, transaction.get(MAIN, key)))
            except _DAMAGE:
                self._discard()
            except (codec.Damaged, lmdb.Error, OSError, StoreError):
                pass
        return None

    def put(self, key: bytes, value: bytes) -> None:
        if len(value) > self._limit // LARGEST_SHARE:
            return
        with no_fork.lock, self._lock:
            try:
                with self._open().write() as transaction:
                    used = transaction.stat(MAIN)
                    if (used["leaf_pages"] + used["overflow_pages"]) * used["psize"] > self._limit:
                        transaction.clear(MAIN)
                    transaction.put(MAIN, key, codec.seal(key, value))
                    transaction.commit()
            except _DAMAGE:
                self._discard()
            except (lmdb.Error, OSError, StoreError):
                pass

    def close(self) -> None:
        with no_fork.lock, self._lock:
            self._release()

    def _open(self) -> Environment:
        if self._environment is None or self._environment.inherited:
            self._environment = Environment.open(self._path, room=2 * self._limit, durable=False)
        return self._environment

    def _release(self) -> None:
        if self._environment:
            self._environment.close()
            self._environment = None

    def _discard(self) -> None:
        self._release()
        for path in (self._path, Path(f"{self._path}{LOCK_SUFFIX}")):
            with suppress(OSError):
                path.unlink()
