"""An index's records: opening them, transactions on them, and copying them."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import lmdb

from logoseek.errors import StoreError
from logoseek.marks import Record
from logoseek.store import codec
from logoseek.store.change import Change, new_stamp
from logoseek.store.environment import Environment, store_error
from logoseek.store.folder import RECORDS, SHORTLISTS, find_records, flush, replacing
from logoseek.store.snapshot import HEAD_KEY, Head, Snapshot

ROOM = 256 << 30
"""Address space set aside for growth. It costs no memory and no disk, and a process has about 500 times as much."""
COMMIT_MARKS = 1024


class Store:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder.absolute()
        self._process = os.getpid()
        with self._errors():
            find_records(folder, create=create)
            self._environment = Environment.open(self.folder / RECORDS, room=ROOM, durable=True)
        self._closed = False
        try:
            with self._errors(), self._environment.tables_lock:
                self._open_tables()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.Error, OSError) as error:
            raise store_error(self.folder, error) from None

    def _open_tables(self) -> None:
        environment = self._environment
        if environment.tables:
            return
        if environment.lmdb.stat()["entries"] == 0 and environment.writable:
            self._start()
        with environment.lmdb.begin() as transaction:
            written = transaction.get(codec.FORMAT_KEY, b"")
        if not written.isdigit():
            raise StoreError(f"{self.folder} is not a logoseek index, or it is damaged")
        if int(written) > codec.FORMAT:
            raise StoreError(
                f"{self.folder} was written by a newer logoseek, in format {int(written)}; "
                f"this one reads up to format {codec.FORMAT}, so upgrade it"
            )
        environment.tables = {name: environment.lmdb.open_db(name.encode(), create=False) for name in codec.TABLES}

    def _start(self) -> None:
        with self._environment.lmdb.begin(write=True) as transaction:
            if not transaction.put(codec.FORMAT_KEY, b"%d" % codec.FORMAT, overwrite=False):
                return
            tables = {name: self._environment.lmdb.open_db(name.encode(), transaction) for name in codec.TABLES}
            head = Head(generation=0, stamp=new_stamp(), next_number=0, count=0, complete={})
            for table, key, value in (
                ("state", HEAD_KEY, codec.to_json(asdict(head))),
                ("history", codec.number_key(0), bytes.fromhex(head.stamp)),
            ):
                transaction.put(key, codec.seal(key, value), db=tables[table])
        self._environment.settle()
        flush(self.folder)
        with suppress(OSError):
            flush(self.folder.parent)

    def close(self) -> None:
        if not self._closed and self._process == os.getpid():
            self._closed = True
            self._environment.close()

    @property
    def writable(self) -> bool:
        return self._environment.writable

    def _require_open(self) -> None:
        if self._closed:
            raise StoreError(f"{self.folder} has been closed")
        if self._process != os.getpid():
            raise StoreError(f"{self.folder} was opened before a fork; open it again in this process")

    def require_writable(self) -> None:
        self._require_open()
        if not self.writable:
            raise StoreError(f"{self.folder} cannot be written to: it is read-only, or its disk is full")

    def read(self) -> Snapshot:
        self._require_open()
        return Snapshot(self.folder, self._environment)

    @contextmanager
    def write(self) -> Iterator[Change]:
        """A change that is on disk when the block ends. Writers in any thread or process take turns."""
        self.require_writable()
        with self._environment.write_lock, self._errors():
            # A reader that was killed would otherwise keep freed pages from being used again.
            self._environment.lmdb.reader_check()
            with Change(self.folder, self._environment) as change:
                yield change
                change.commit()
            self._environment.settle()

    def add(self, records: Sequence[Record]) -> None:
        if records:
            with self.write() as change:
                for record in records:
                    change.add(record)

    def disk_bytes(self) -> int:
        total = 0
        for path in self.folder.rglob("*"):
            with suppress(OSError):
                total += path.stat().st_size
        return total

    def backup(self, target: Path) -> None:
        """Copy the index as it stands now into a new or empty folder, while reading and writing go on."""
        self._require_open()
        try:
            if target.exists() and (not target.is_dir() or any(target.iterdir())):
                raise StoreError(f"{target} is not an empty folder, and a backup never writes over anything")
            target.mkdir(parents=True, exist_ok=True)
            with replacing(target / RECORDS) as partial:
                self._environment.lmdb.copy(os.fsencode(partial), compact=True)  # type: ignore[arg-type]
                flush(partial)
            flush(target)
        except (lmdb.Error, OSError) as error:
            raise store_error(target, error) from None
        with suppress(OSError):  # They only save time: any that is missing or too new is rebuilt.
            shutil.copytree(self.folder / SHORTLISTS, target / SHORTLISTS, ignore=shutil.ignore_patterns("*.partial"))
