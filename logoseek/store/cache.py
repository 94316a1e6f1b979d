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
        with self._lock:
            try:
                with self._open().lmdb.begin() as transaction:
                    return bytes(codec.unseal(key, transaction.get(key)))
            except _DAMAGE:
                self._discard()
            except (codec.Damaged, lmdb.Error, OSError, StoreError):
                pass
        return None

    def put(self, key: bytes, value: bytes) -> None:
        if len(value) > self._limit // LARGEST_SHARE:
            return
        with self._lock:
            try:
                environment = self._open()
                table = environment.lmdb.open_db()
                with environment.write_lock, environment.lmdb.begin(write=True) as transaction:
                    used = transaction.stat(table)
                    if (used["leaf_pages"] + used["overflow_pages"]) * used["psize"] > self._limit:
                        transaction.drop(table, delete=False)
                    transaction.put(key, codec.seal(key, value))
            except _DAMAGE:
                self._discard()
            except (lmdb.Error, OSError, StoreError):
                pass

    def close(self) -> None:
        with self._lock:
            self._release()

    def _open(self) -> Environment:
        if self._environment is None:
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
