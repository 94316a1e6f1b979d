"""An index's records: opening them, transactions on them, and copying them."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import lmdb

from logoseek.errors import StoreError
from logoseek.store import codec
from logoseek.store.change import Change, new_stamp
from logoseek.store.environment import Environment, file_key, store_error
from logoseek.store.folder import RECORDS, SHORTLISTS, find_records, flush, replacing
from logoseek.store.forks import no_fork
from logoseek.store.marks import Progress, Record, no_progress
from logoseek.store.snapshot import HEAD_KEY, Head, Snapshot, require_known_format
from logoseek.store.transaction import MAIN

ROOM = 256 << 30
"""Address space set aside for growth. It costs no memory and no disk, and a process has about 500 times as much."""
COMMIT_MARKS = 1024


class Store:
    def __init__(self, folder: Path, *, create: bool = False, progress: Progress = no_progress) -> None:
        self.folder, self._progress = folder.absolute(), progress
        self._records = os.fspath(self.folder / RECORDS)
        self._closed, self._lock = False, threading.Lock()
        self._size = 0
        self._seen: tuple[int, str] | None = None
        """The generation and stamp last read. Every later snapshot must descend from them."""
        with self._errors():
            find_records(folder, create=create)
            self._environment = self._open()
        if self.writable:
            with suppress(StoreError):  # With no room to upgrade, the index can still be read.
                self._upgrade()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.Error, OSError) as error:
            raise store_error(self.folder, error) from None

    def _open(self) -> Environment:
        environment = Environment.open(Path(self._records), room=ROOM, durable=True)
        try:
            with no_fork.lock, environment.tables_lock:
                if not environment.format:
                    self._open_tables(environment)
        except BaseException:
            environment.close()
            raise
        return environment

    def _open_tables(self, environment: Environment) -> None:
        if environment.writable and environment.lmdb.stat()["entries"] == 0:
            self._start(environment)
        with environment.read() as transaction:
            written = bytes(transaction.get(MAIN, codec.FORMAT_KEY) or b"")
            if not written.isdigit():
                raise StoreError(f"{self.folder} is not a logoseek index, or it is damaged")
            require_known_format(self.folder, int(written))
            environment.open_tables(codec.FORMAT_1_TABLES if int(written) == 1 else codec.TABLES, create=False)
        environment.format = int(written)

    def _start(self, environment: Environment) -> None:
        with environment.write() as transaction:
            if transaction.get(MAIN, codec.FORMAT_KEY):
                return
            transaction.put(MAIN, codec.FORMAT_KEY, b"%d" % codec.FORMAT)
            transaction.create_tables(codec.TABLES)
            head = Head(generation=0, stamp=new_stamp(), next_number=0, count=0, complete={}, format=codec.FORMAT)
            for table, key, value in (
                ("state", HEAD_KEY, codec.to_json(asdict(head))),
                ("history", codec.number_key(0), bytes.fromhex(head.stamp)),
            ):
                transaction.put(table, key, codec.seal(key, value))
            transaction.commit()
        flush(self.folder)
        with suppress(OSError):
            flush(self.folder.parent)

    def _upgrade(self) -> None:
        """One commit, so a crash leaves the index whole in one format or the other."""
        environment = self._current()
        with no_fork.lock, environment.tables_lock, self._errors():
            if environment.format < codec.FORMAT:
                environment.open_tables(codec.TABLES, create=True)
                with self._change() as change:
                    change.upgrade(self._progress)
                environment.format = codec.FORMAT

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._environment.close()

    @property
    def writable(self) -> bool:
        return self._environment.writable

    def _current(self) -> Environment:
        """The open file, once it is known still to be the one in the folder. A forked child opens it anew."""
        if self._closed:
            raise StoreError(f"{self.folder} has been closed")
        size = self._size
        try:
            status = os.stat(self._records)  # noqa: PTH116 - every query passes here, and Path.stat is slower
        except (FileNotFoundError, NotADirectoryError):
            raise self._replaced() from None
        except OSError as error:
            raise store_error(self.folder, error) from None
        if file_key(status) != self._environment.key or status.st_size < size:
            raise self._replaced()
        self._size = status.st_size
        if self._environment.inherited:
            with no_fork.lock, self._lock, self._errors():
                if self._environment.inherited:
                    self._environment = self._open()
        return self._environment

    def _replaced(self) -> StoreError:
        return StoreError(f"{self.folder} was replaced, moved or deleted while it was open; close it and open it again")

    def _require_descent(self, snapshot: Snapshot, seen: tuple[int, str] | None) -> None:
        """Records that were copied over the open file keep its inode, and only their history tells."""
        if seen is None or snapshot.head.stamp != seen[1]:
            if seen and not snapshot.descends_from(*seen):
                raise self._replaced()
            self._seen = snapshot.head.generation, snapshot.head.stamp

    def require_writable(self) -> None:
        if not self._current().writable:
            raise StoreError(f"{self.folder} cannot be written to: it is read-only, or its disk is full")

    def read(self) -> Snapshot:
        environment, seen = self._current(), self._seen
        try:
            snapshot = Snapshot(self.folder, environment.read(), environment.identity)
        except lmdb.Error as error:
            raise store_error(self.folder, error) from None
        try:
            self._require_descent(snapshot, seen)
        except BaseException:
            with snapshot:
                raise
        return snapshot

    @contextmanager
    def write(self) -> Iterator[Change]:
        """A change that is on disk, in this folder, when the block ends. Writers everywhere take turns."""
        self.require_writable()
        self._upgrade()
        with self._change() as change:
            yield change

    @contextmanager
    def _change(self) -> Iterator[Change]:
        environment, seen = self._current(), self._seen
        with (
            self._errors(),
            environment.write() as transaction,
            Change(self.folder, transaction, environment.identity) as change,
        ):
            self._require_descent(change, seen)
            yield change
            change.commit()
        self._seen = change.head.generation, change.head.stamp
        self._current()

    def add(self, records: Sequence[Record]) -> None:
        if records:
            with self.write() as change:
                for record in records:
                    change.add(record)

    def disk_bytes(self) -> int:
        total = self._current().used_bytes  # On Windows the file is as long as its map.
        for path in self.folder.rglob("*"):
            with suppress(OSError):
                total += 0 if path.name == RECORDS else path.stat().st_size
        return total

    def backup(self, target: Path) -> None:
        """Copy the index as it stands now into a new or empty folder, while reading and writing go on."""
        self.read().close()
        try:
            if target.exists() and (not target.is_dir() or any(target.iterdir())):
                raise StoreError(f"{target} is not an empty folder, and a backup never writes over anything")
            target.mkdir(parents=True, exist_ok=True)
            with replacing(target / RECORDS) as partial:
                self._current().copy(partial)
                flush(partial)
            flush(target)
        except (lmdb.Error, OSError) as error:
            raise store_error(target, error) from None
        with suppress(OSError):  # They only save time: any that is missing or too new is rebuilt.
            shutil.copytree(self.folder / SHORTLISTS, target / SHORTLISTS, ignore=shutil.ignore_patterns("*.partial"))
