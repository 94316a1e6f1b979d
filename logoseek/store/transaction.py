"""LMDB transactions that are safe across a fork, and on a file whose lock cannot be taken."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import lmdb

from logoseek.errors import StoreError
from logoseek.store.codec import Buffer
from logoseek.store.forks import no_fork
from logoseek.store.leases import LEASE_SECONDS, REUSE_LAG, Leases

if TYPE_CHECKING:
    from logoseek.store.environment import Environment

MAIN = ""
"""The name here of LMDB's unnamed table."""


class SnapshotExpired(StoreError):
    """A writer may have reused the pages that a reader without LMDB's lock was reading."""


class _Ended:
    """Stands for a transaction that can no longer be used."""

    def __init__(self, cause: str) -> None:
        self._cause = cause

    def __getattr__(self, name: str) -> Any:
        raise lmdb.Error(self._cause)


_CLOSED = _Ended("the snapshot has been closed")
_INHERITED = _Ended("this listing was begun before a fork; begin it again in this process")


class Transaction:
    """The only holder of its LMDB transaction, so that a forked child can let go of that without ending it."""

    copies = False
    """Whether values are copied. If not, they are views that die with the transaction."""

    def __init__(self, environment: Environment, *, write: bool = False) -> None:
        self._environment, self._tables = environment, environment.tables
        self._cursors: set[Any] = set()
        self._raw: Any = environment.lmdb.begin(write=write, buffers=not self.copies)  # type: ignore[call-overload]
        self.id: int = self._raw.id()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with no_fork.lock:
            if not isinstance(self._raw, _Ended):
                self._raw.abort()
                self._raw = _CLOSED

    def disown(self) -> None:
        for cursor in self._cursors:
            cursor.close()
        self._raw = _INHERITED

    def verify(self) -> None:
        """Raise unless all that has been read so far is of this snapshot."""

    def _reading(self) -> AbstractContextManager:
        return no_fork.lock

    def has_table(self, table: str) -> bool:
        return table in self._tables

    def get(self, table: str, key: bytes) -> Any:
        with self._reading():
            return self._raw.get(key, None, self._tables[table])

    def stat(self, table: str) -> dict[str, int]:
        with self._reading():
            return self._raw.stat(self._tables[table])

    def scan(self, table: str, start: bytes = b"") -> Iterator[tuple[bytes, Buffer]]:
        """A table's keys and values from `start` on."""
        with self._reading():
            cursor = self._raw.cursor(self._tables[table])
            self._cursors.add(cursor)
            key, value = cursor.item() if (cursor.set_range(start) if start else cursor.first()) else (b"", b"")
        try:
            while key:
                yield bytes(key), value
                with self._reading():
                    self._raw.id()  # Says why, if the transaction has ended.
                    key, value = cursor.item() if cursor.next() else (b"", b"")
        finally:
            with no_fork.lock:
                self._cursors.discard(cursor)
                cursor.close()

    def run(self, table: str, start: bytes, size: int) -> list[tuple[Buffer, Buffer]]:
        """The first so many entries of `scan`, in one step."""
        with self._reading(), self._raw.cursor(self._tables[table]) as cursor:
            return list(islice(cursor, size)) if (cursor.set_range(start) if start else cursor.first()) else []

    # `Environment.write` keeps forks out for as long as these can be called.

    def put(self, table: str, key: bytes, value: Buffer, *, append: bool = False) -> bool:
        return self._raw.put(key, value, append=append, db=self._tables[table])

    def delete(self, table: str, key: bytes) -> None:
        self._raw.delete(key, db=self._tables[table])

    def clear(self, table: str) -> None:
        self._raw.drop(self._tables[table], delete=False)

    def create_tables(self, names: Iterable[str]) -> None:
        created = {name: self._environment.lmdb.open_db(name.encode(), self._raw) for name in names}
        self._tables = self._tables | created

    def commit(self) -> None:
        self._raw.commit()


class LeasedTransaction(Transaction):
    """A snapshot that LMDB does not protect. It is verified before and after each read."""

    copies = True

    def __init__(self, environment: Environment, leases: Leases) -> None:
        honoured = environment.format != 1  # The release that writes format 1 knows nothing of leases.
        self._leases, self._deadline = leases, 0.0
        while True:
            super().__init__(environment)
            self._seconds = LEASE_SECONDS if leases.take(self.id) and honoured else 0.0
            try:
                return self.verify()
            except SnapshotExpired:  # Two commits came between the snapshot and its lease.
                self.close()

    def close(self) -> None:
        with no_fork.lock:
            if not isinstance(self._raw, _Ended):
                self._leases.give_back(self.id)
            super().close()

    def verify(self) -> None:
        now = time.monotonic()
        next_writer = self._environment.lmdb.info()["last_txnid"] + 1 - self._raw.id()
        if 0 < next_writer < REUSE_LAG:
            self._deadline = now + self._seconds
        elif next_writer != REUSE_LAG or time.monotonic() >= self._deadline:
            raise SnapshotExpired(
                "the index changed while it was being read from a read-only folder; "
                "try again, or give this process the right to write there"
            )

    def _reading(self) -> AbstractContextManager:
        return _Verified(self)


class _Verified(AbstractContextManager):
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def __enter__(self) -> None:
        no_fork.lock.acquire()
        try:
            self._transaction.verify()
        except BaseException:
            no_fork.lock.release()
            raise

    def __exit__(self, *error: object) -> None:
        try:
            self._transaction.verify()
        finally:
            no_fork.lock.release()
