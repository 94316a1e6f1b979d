"""LMDB environments, shared within a process, since LMDB allows each file to be opened only once."""

from __future__ import annotations

import errno
import os
import secrets
import sys
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import lmdb

from logoseek.errors import StoreError
from logoseek.store.folder import LOCK_SUFFIX, PARTIAL_SUFFIX
from logoseek.store.forks import no_fork
from logoseek.store.leases import Leases
from logoseek.store.transaction import MAIN, LeasedTransaction, Transaction

MAX_TABLES = 16
MAX_READERS = 1024
LOCK_BYTES = 64 * (MAX_READERS + 2)
CAPPED_SHARE = 8
"""Under an address-space limit, a file may grow by one part in this many of the limit."""
COPY_BYTES = 8 << 20
SETTLE_SECONDS = 1

_open: weakref.WeakValueDictionary[tuple[int, int], Environment] = weakref.WeakValueDictionary()
_open_lock = threading.Lock()


def _after_fork() -> None:
    for environment in list(_open.values()):
        environment._disown()
    _open.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def store_error(folder: Path, error: Exception) -> StoreError:
    """An error of LMDB's or the system's, in a user's words."""
    if isinstance(error, lmdb.DiskError) or getattr(error, "errno", None) == errno.ENOSPC:
        return StoreError(f"{folder}: the disk is full")
    if isinstance(error, lmdb.MapFullError | lmdb.MapResizedError):
        return StoreError(f"{folder} has outgrown this process's address space; open it again, or raise the limit")
    if isinstance(error, lmdb.InvalidError | lmdb.CorruptedError | lmdb.PageNotFoundError | lmdb.BadTxnError):
        return StoreError(f"{folder} is damaged ({error}); restore it from a backup")
    cause = getattr(error, "strerror", None) or str(error)
    if cause.endswith(os.strerror(errno.EIO)):
        cause += "; the disk may be full"  # LMDB reports a short write in this way.
    return StoreError(f"{folder}: {cause}")


class Environment:
    """One open LMDB file. It is writable whenever the system allows it."""

    def __init__(self, path: Path, room: int, durable: bool) -> None:
        self.writable = _claim(path)
        flags = (os.O_RDWR | os.O_CREAT if self.writable else os.O_RDONLY) | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(path, flags, 0o666)
        status, room = os.fstat(self._descriptor), _allowed(room)
        try:
            self.lmdb = lmdb.open(
                os.fsencode(path),
                subdir=False,
                map_size=max(room, status.st_size),
                max_dbs=MAX_TABLES,
                max_readers=MAX_READERS,
                max_spare_txns=0,
                readonly=not self.writable,
                lock=self.writable,
                sync=durable,
                mode=0o666,
            )
        except BaseException:
            os.close(self._descriptor)
            raise
        self._leases = Leases(self._descriptor)
        self._close = weakref.finalize(self, _close, self.lmdb, self._leases, self._descriptor)
        self._close.atexit = False
        # Windows makes the file as long as the map, so a map reckoned from that length would grow at every opening.
        if self.lmdb.info()["map_size"] < self.used_bytes + room // 2:
            self.lmdb.set_mapsize(self.used_bytes + room)
        self.key, self.identity = file_key(status), secrets.token_hex(16)
        self.format, self.inherited = 0, False
        self.tables, self.tables_lock = {MAIN: self.lmdb.open_db()}, threading.Lock()
        self._path, self._users, self._write_lock = path, 0, threading.Lock()
        self._transactions: weakref.WeakSet[Transaction] = weakref.WeakSet()

    @classmethod
    def open(cls, path: Path, *, room: int, durable: bool) -> Environment:
        with no_fork.lock:
            with _open_lock:
                environment = (_open.get(file_key(path.stat())) if path.exists() else None) or cls(path, room, durable)
                _open[environment.key] = environment
                environment._users += 1
            try:
                environment._verify()
            except BaseException:
                environment.close()
                raise
            return environment

    def close(self) -> None:
        with no_fork.lock, _open_lock:
            self._users -= 1
            if self._users == 0 and _open.get(self.key) is self:
                del _open[self.key]
                with self._write_lock:
                    self._close()

    def _disown(self) -> None:
        """Close a forked child's copy. Transactions go first, or LMDB would end them in the parent's reader table."""
        self.inherited = True
        for transaction in self._transactions:
            transaction.disown()
        self._close()

    def open_tables(self, names: Iterable[str], *, create: bool) -> None:
        with no_fork.lock, self._write_lock:
            self.tables.update({name: self.lmdb.open_db(name.encode(), create=create) for name in names})

    def read(self) -> Transaction:
        with no_fork.lock:
            transaction = Transaction(self) if self.writable else LeasedTransaction(self, self._leases)
            self._transactions.add(transaction)
            return transaction

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """The one write transaction. What the block does not commit is undone."""
        with no_fork.lock, self._write_lock:
            # A reader that was killed would otherwise keep freed pages from being used again.
            self.lmdb.reader_check()
            with self._begin_writing() as transaction:
                self._leases.wait_before(transaction.id)
                yield transaction
            self._cover_pages()

    def _begin_writing(self) -> Transaction:
        transaction = Transaction(self, write=True)
        self._transactions.add(transaction)
        if transaction.id != self.lmdb.info()["last_txnid"] + 1:  # The lock file is that of other records.
            transaction.close()
            raise StoreError(f"{self._path} was replaced while it was open; close it in every process that uses it")
        return transaction

    def copy(self, target: Path) -> None:
        """Write a compact copy of the last commit to a new file."""
        if self.writable:
            with no_fork.lock:
                return _compact(self.lmdb, target)
        # LMDB would crash on a page that a writer reuses meanwhile, so it is given a plain copy to work from.
        with no_fork.lock, NamedTemporaryFile(dir=target.parent, suffix=PARTIAL_SUFFIX, delete=False) as plain:
            try:
                with plain.file as file, self._write_lock, self.read() as transaction:
                    os.lseek(self._descriptor, 0, os.SEEK_SET)
                    while file.tell() < self.used_bytes and file.write(os.read(self._descriptor, COPY_BYTES)):
                        transaction.verify()
                with lmdb.open(os.fsencode(plain.name), subdir=False, readonly=True, lock=False) as source:
                    _compact(source, target)
            finally:
                Path(plain.name).unlink()

    @property
    def used_bytes(self) -> int:
        with no_fork.lock:
            return (self.lmdb.info()["last_pgno"] + 1) * self.lmdb.stat()["psize"]

    def _is_cut_off(self) -> bool:
        return self.used_bytes > os.fstat(self._descriptor).st_size

    def _verify(self) -> None:
        """Refuse a file that was replaced under its lock file, or one that is cut off and cannot be filled."""
        if not self.writable:
            deadline = time.monotonic() + SETTLE_SECONDS  # A writer covers its pages just after it commits.
            while self._is_cut_off():
                if time.monotonic() > deadline:
                    raise StoreError(f"{self._path} is cut off; restore it from a backup")
                time.sleep(0.01)
            return
        self.lmdb.reader_check()
        with self.read() as transaction:
            agrees = transaction.id == self.lmdb.info()["last_txnid"]
        if not agrees or self._is_cut_off():
            with self.write():
                pass

    def _cover_pages(self) -> None:
        """Make the file as long as its header says: reading a mapped page past its end would kill the process.

        LMDB leaves freed pages at the end unwritten. In a file that really was cut off, the zeros show as damage.
        """
        if self._is_cut_off():
            with self._begin_writing():
                if self._is_cut_off():
                    os.ftruncate(self._descriptor, self.used_bytes)


def _compact(source: lmdb.Environment, target: Path) -> None:
    source.copy(os.fsencode(target), compact=True)  # type: ignore[arg-type]


def _close(environment: lmdb.Environment, leases: Leases, descriptor: int) -> None:
    with no_fork.lock:
        leases.forget()
        environment.close()
        os.close(descriptor)


def file_key(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _claim(path: Path) -> bool:
    """Whether the file can be written. Its lock file gets real blocks: a sparse one is fatal on a full disk."""
    if path.exists() and not os.access(path, os.W_OK):
        return False
    try:
        with Path(f"{path}{LOCK_SUFFIX}").open("ab") as lock:
            if sys.platform == "linux" and os.fstat(lock.fileno()).st_size == 0:
                os.posix_fallocate(lock.fileno(), 0, LOCK_BYTES)
    except OSError:
        if not path.exists():
            raise
        return False
    return True


def _allowed(room: int) -> int:
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            return min(room, limit // CAPPED_SHARE)
    return room
