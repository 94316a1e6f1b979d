"""LMDB environments, shared within a process, since LMDB allows each file to be opened only once."""

from __future__ import annotations

import errno
import os
import secrets
import sys
import threading
from pathlib import Path
from weakref import WeakValueDictionary

import lmdb

from logoseek.errors import StoreError
from logoseek.store.folder import LOCK_SUFFIX

MAX_TABLES = 16
MAX_READERS = 1024
LOCK_BYTES = 64 * (MAX_READERS + 2)
CAPPED_SHARE = 8
"""Under an address-space limit, a file may grow by one part in this many of the limit."""

_open: WeakValueDictionary[tuple[int, int], Environment] = WeakValueDictionary()
_open_lock = threading.Lock()


def _after_fork() -> None:
    global _open_lock
    _open_lock = threading.Lock()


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
        self.lmdb = lmdb.open(
            os.fsencode(path),
            subdir=False,
            map_size=_map_size(path, room),
            max_dbs=MAX_TABLES,
            max_readers=MAX_READERS,
            max_spare_txns=0,
            readonly=not self.writable,
            lock=self.writable,
            sync=durable,
            mode=0o666,
        )
        self.write_lock, self.tables_lock = threading.Lock(), threading.Lock()
        self.identity = secrets.token_hex(16)
        self.tables: dict[str, lmdb._Database] = {}
        self._path, self._key, self._process, self._users = path, _file_key(path), os.getpid(), 0
        try:
            if self.writable:
                self.lmdb.reader_check()
            self._cover_pages()
        except BaseException:
            self.lmdb.close()
            raise

    @classmethod
    def open(cls, path: Path, *, room: int, durable: bool) -> Environment:
        with _open_lock:
            found = _open.get(_file_key(path)) if path.exists() else None
            if found and found._process != os.getpid():
                found.lmdb.close()
                found = None
            environment = found or cls(path, room, durable)
            _open[environment._key] = environment
            environment._users += 1
            return environment

    def close(self) -> None:
        with _open_lock:
            self._users -= 1
            if self._users == 0 and _open.get(self._key) is self:
                del _open[self._key]
                with self.write_lock:
                    self.lmdb.close()

    @property
    def page_size(self) -> int:
        return self.lmdb.stat()["psize"]

    @property
    def used_bytes(self) -> int:
        return (self.lmdb.info()["last_pgno"] + 1) * self.page_size

    def is_cut_off(self) -> bool:
        return self.used_bytes > self._path.stat().st_size

    def _cover_pages(self) -> None:
        """Make the file as long as its header says: reading a mapped page past its end would kill the process.

        The zeros that fill a file which was cut off are then reported as damage.
        """
        if not self.is_cut_off():
            return
        if not self.writable:
            raise StoreError(f"{self._path} is cut off; restore it from a backup")
        with self.lmdb.begin(write=True):
            if self.is_cut_off():
                os.truncate(self._path, self.used_bytes)

    def settle(self) -> None:
        """Call after a commit. LMDB leaves freed pages at the file's end unwritten, which would look like a cut."""
        if self._path.exists() and _file_key(self._path) == self._key:
            self._cover_pages()


def _file_key(path: Path) -> tuple[int, int]:
    status = path.stat()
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


def _map_size(path: Path, room: int) -> int:
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            room = min(room, limit // CAPPED_SHARE)
    return room + (path.stat().st_size if path.exists() else 0)
