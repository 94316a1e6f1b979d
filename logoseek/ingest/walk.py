"""Find the picture files under the paths that a user gives, each once."""

from __future__ import annotations

import hashlib
import os
import stat
from collections import deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from logoseek.indexer.decode import MAX_BYTES, is_picture
from logoseek.ingest.report import Report
from logoseek.store import is_index
from logoseek.store.marks import Progress, no_progress, resolved

HOUSEKEEPING = {".git", ".hg", ".svn", ".Trash", ".Trashes", "__MACOSX", "@eaDir", "$RECYCLE.BIN"}


@dataclass
class File:
    path: str  # absolute, with links among its folders resolved: the same however the user spelled it
    shown: str  # as the user would spell it
    name: str  # the given folder's name, then the path below it, with forward slashes
    stamp: list[int]  # size, and the times of the last change to content and to attributes
    inode: int  # 0 on a file system that has none

    @classmethod
    def of(cls, path: str, shown: str, name: str, status: os.stat_result) -> File:
        return cls(path, shown, name, [status.st_size, status.st_mtime_ns, status.st_ctime_ns], status.st_ino)

    @property
    def identity(self) -> tuple[int | str, ...]:
        """The same for every hard or symbolic link to one file."""
        return self.inode or os.path.realpath(self.path), *self.stamp

    @cached_property
    def digest(self) -> str | None:
        """None for a file that decoding will refuse, and say why."""
        if self.stamp[0] > MAX_BYTES:
            return None
        try:
            with open(self.path, "rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()[:32]
        except OSError:
            return None


@dataclass
class Listing:
    files: dict[str, File] = field(default_factory=dict)  # by path
    folders: list[str] = field(default_factory=list)  # those given, and those that links lead to; resolved
    unread: list[str] = field(default_factory=list)  # paths that could not be looked into
    named: set[str] = field(default_factory=set)  # paths that were given themselves, and not by their folder

    def keep_pictures(self, report: Report, known: Container[str] = ()) -> None:
        """Files in `known` are not opened. One that was named is kept, so that decoding can say what is wrong."""
        for path in [path for path in self.files if not (path in known or path in self.named or is_picture(path))]:
            del self.files[path]
            report.passed_over += 1


def is_gone(path: str) -> bool:
    """Whether a file is surely not there, as against out of reach."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def walk(paths: Iterable[str | os.PathLike[str]], report: Report, *, progress: Progress = no_progress) -> Listing:
    """List the pictures."""
    listing = list_files(paths, report, progress)
    listing.keep_pictures(report)
    return listing


def list_files(paths: Iterable[str | os.PathLike[str]], report: Report, progress: Progress) -> Listing:
    """List files of every kind in the order given, and by name within a folder. None is opened."""
    walker = _Walker(report)
    for path in paths:
        for file in walker.files(os.fsdecode(path)):
            walker.listing.files.setdefault(file.path, file)
            progress("Finding files", len(walker.listing.files), 0)
    return walker.listing


class _Walker:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.listing = Listing()
        self.visited: set[str] = set()

    def files(self, shown: str) -> Iterator[File]:
        status = self._status(resolved(shown), shown)
        if status is None:
            return
        if stat.S_ISDIR(status.st_mode):
            folder = os.path.realpath(shown)
            self.listing.folders.append(folder)
            yield from self._under(folder, shown)
        elif stat.S_ISREG(status.st_mode):
            path = resolved(shown)
            self.listing.named.add(path)
            yield File.of(path, shown, "/".join(path.split(os.sep)[-2:]).lstrip("/"), status)
        else:
            self.report.fail(shown, "this is neither a file nor a folder")

    def _under(self, root: str, root_shown: str) -> Iterator[File]:
        """Linked folders come last, so that a file which can be reached both ways is named by its real path."""
        pending = deque([(root, root_shown, os.path.basename(root))])
        while pending:
            folder, folder_shown, folder_name = pending.popleft()
            subfolders, prefix = [], os.path.join(folder_shown, "")
            for entry in self._entries(folder, folder_shown):
                shown, name = prefix + entry.name, f"{folder_name}/{entry.name}".lstrip("/")
                status = self._status(entry.path, shown)
                if status is None:
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield File.of(entry.path, shown, name, status)
                elif not stat.S_ISDIR(status.st_mode) or entry.name in HOUSEKEEPING:
                    self.report.passed_over += 1
                elif not entry.is_symlink():
                    subfolders.append((entry.path, shown, name))
                elif not folder.startswith(os.path.join(target := os.path.realpath(entry.path), "")):
                    self.listing.folders.append(target)
                    pending.append((target, shown, name))
            pending.extendleft(reversed(subfolders))

    def _entries(self, folder: str, shown: str) -> list[os.DirEntry[str]]:
        if folder in self.visited:
            return []
        self.visited.add(folder)
        try:
            with os.scandir(folder) as entries:
                return [] if is_index(folder) else sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            self._unread(folder, shown, error)
            return []

    def _status(self, path: str, shown: str) -> os.stat_result | None:
        try:
            return os.stat(shown)
        except OSError as error:
            self._unread(path, shown, error)
            return None

    def _unread(self, path: str, shown: str, error: OSError) -> None:
        self.listing.unread.append(path)
        self.report.fail(shown, error)
