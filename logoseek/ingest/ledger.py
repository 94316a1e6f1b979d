"""Which file each mark of an index came from, and so which ids a file may take."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from logoseek.ingest.table import Row
from logoseek.ingest.walk import File, is_gone, resolved
from logoseek.marks import page_name


@dataclass(slots=True)
class Held:
    """A mark in the index. Only `id` and `meta` are known of one that did not come from a folder or a file."""

    id: str
    meta: dict[str, Any]
    path: str | None = None
    stamp: list[int] | None = None
    digest: str | None = None
    page: int = 0
    pages: int = 1

    @property
    def file_id(self) -> str:
        return self.id.removesuffix(page_name("", self.page))

    def shows(self, file: File) -> bool:
        """Whether the mark was made from the file's present content."""
        return (self.path, self.stamp) == (file.path, file.stamp) or (bool(self.digest) and self.digest == file.digest)


def origin(file: File, page: int, pages: int) -> dict[str, Any]:
    return {"path": file.path, "stamp": file.stamp, "digest": file.digest, "page": page, "pages": pages}


def _held(mark: Any) -> Held:
    """`Index.add` notes only the path and page, and only of a mark whose id it makes from them."""
    known = mark.origin or {}
    if known.keys() == {"path", "stamp", "digest", "page", "pages"}:
        return Held(mark.id, mark.meta, **known)
    if known.keys() == {"path", "page"} and isinstance(known["page"], int):
        path, page = str(known["path"]), known["page"]
        if os.path.isabs(path) and mark.id == page_name(path, page):
            return Held(mark.id, mark.meta, resolved(path), page=page)
    return Held(mark.id, mark.meta)


class Ledger:
    def __init__(self, marks: Iterable[Any]) -> None:
        self.by_id: dict[str, Held] = {}
        self.by_path: dict[str, list[Held]] = {}
        self.claimed: dict[str, File] = {}  # ids given out in this run
        for mark in marks:
            held = self.by_id[mark.id] = _held(mark)
            if held.path:
                self.by_path.setdefault(held.path, []).append(held)

    def follow_moves(self, files: Mapping[str, File]) -> None:
        """Give a new file the marks of a vanished one with the same name and content, as after a folder is moved."""
        new = [file for path, file in files.items() if path not in self.by_path]
        names = {os.path.basename(file.path) for file in new}
        vanished: dict[tuple[str, str | None], list[str]] = {}
        for path, marks in self.by_path.items():
            if path not in files and os.path.basename(path) in names and is_gone(path):
                vanished.setdefault((os.path.basename(path), marks[0].digest), []).append(path)
        names = {name for name, _ in vanished}
        for file in new:
            name = os.path.basename(file.path)
            if name in names and (paths := vanished.get((name, file.digest))):
                nearest = max(paths, key=lambda path: _common_ending(path, file.path))
                paths.remove(nearest)
                self.by_path[file.path] = self.by_path.pop(nearest)

    def free_id(self, file: File, pages: int, reserved: Mapping[str, Any]) -> str:
        """The file's usual id, or else the shortest longer end of its path that no other mark has."""
        steps = file.path.split(os.sep)
        longer = ("/".join(steps[-count:]) for count in range(file.name.count("/") + 2, len(steps)))
        numbered = (f"{number}/{file.name}" for number in itertools.count(2))
        for candidate in itertools.chain([file.name], longer, numbered):
            ids = [page_name(candidate, page) for page in range(pages)]
            if not any(id in self.by_id or id in self.claimed or id in reserved for id in ids):
                return candidate
        raise AssertionError("numbered ids never run out")

    def rival(self, id: str, file: File) -> Held | None:
        """The mark from some other source that has this id."""
        held = self.by_id.get(id)
        return None if held is None or any(held is own for own in self.by_path.get(file.path, ())) else held


def _common_ending(a: str, b: str) -> int:
    return next((length for length, (x, y) in enumerate(zip(a[::-1], b[::-1], strict=False)) if x != y), len(a))


def gives_way(held: Held, rows: Mapping[str, Sequence[Row]]) -> bool:
    """Whether a mark's id may pass to another file: its own was deleted, or the table gives it another id."""
    if held.path is None:
        return False
    if held.path in rows:
        return all(row.id not in (None, held.file_id) for row in rows[held.path])
    return is_gone(held.path) and os.path.isdir(os.path.dirname(held.path))
