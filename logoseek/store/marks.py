"""The forms in which marks go into an index and come out of it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from logoseek.errors import LogoseekError

Progress = Callable[[str, int, int], None]
"""Told of long work: what it is, how many marks are done, and how many there are."""


def no_progress(task: str, done: int, total: int) -> None:
    pass


def resolved(path: str) -> str:
    """A path as an origin holds it. A link to a file keeps its own name, which is the one that people know."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)  # noqa: PTH118 - pathlib is slow for a million files


def page_name(name: str, page: int) -> str:
    """The id or label of a page, counted from 0. The first page goes by the file's own."""
    return f"{name}#page={page + 1}" if page else name


@dataclass(frozen=True)
class NewMark:
    """A picture to add, with its details. The id may be left out when the picture is a path."""

    picture: Any
    id: str | None = None
    meta: dict[str, Any] | None = None
    page: int = 0
    origin: dict[str, Any] | None = None
    """Where the picture came from. It is kept with the mark, but never filtered on or shown in hits."""


@dataclass(frozen=True)
class Added:
    """What became of one picture in a batch: it is on disk unless there is an error."""

    id: str
    error: LogoseekError | None = None
    pages: int = 0


@dataclass(frozen=True)
class Mark:
    id: str
    meta: dict[str, Any]
    origin: dict[str, Any] | None
    picture: bytes
    """The working picture, as a PNG. Empty in a listing that was asked to leave pictures out."""


@dataclass(frozen=True)
class Record(Mark):
    """A mark with its features, ready to be stored in any index."""

    features: dict[str, bytes]
