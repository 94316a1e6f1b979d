"""A search's options, checked once, and the key under which its result is cached."""

from __future__ import annotations

import hashlib
import math
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from logoseek import __version__
from logoseek.errors import UsageError
from logoseek.query.ensemble import Ensemble
from logoseek.query.presets import resolve
from logoseek.query.tasks import Crop
from logoseek.where import Condition, Where, conditions

LARGEST_CACHED_FILE = 64 << 20


@dataclass(frozen=True)
class Request:
    k: int
    ensemble: Ensemble
    conditions: tuple[Condition, ...]
    crop: Crop | None
    min_score: float
    group_by: str | None
    among: tuple[str, ...] | None
    partial: bool

    @classmethod
    def of(
        cls,
        k: int,
        *,
        preset: str | os.PathLike | Ensemble = "default",
        where: Where | None = None,
        crop: Sequence[int] | None = None,
        min_score: float = 0.0,
        group_by: str | None = None,
        among: Sequence[str] | None = None,
        partial: bool = False,
    ) -> Request:
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise UsageError(f"k must be a whole number from 1 up, not {k!r}")
        if not isinstance(min_score, Real) or not math.isfinite(min_score) or not 0 <= min_score <= 1:
            raise UsageError(f"the minimum score must lie between 0 and 1, unlike {min_score!r}")
        if group_by is not None and not isinstance(group_by, str):
            raise UsageError("group_by takes the name of one field")
        ids = None if among is None else tuple(among)
        if isinstance(among, str) or not all(isinstance(id, str) for id in ids or ()):
            raise UsageError("among takes a list of ids")
        return cls(int(k), resolve(preset), conditions(where), _crop(crop), float(min_score), group_by, ids, partial)

    @cached_property
    def key(self) -> bytes:
        options = (self.k, self.ensemble.key, self.conditions, self.crop, self.min_score, self.group_by, self.among)
        return hashlib.sha256(ascii((__version__, options)).encode()).digest()


def _crop(crop: Any) -> Crop | None:
    try:
        if crop is None:
            return None
        x, y, width, height = map(round, crop)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"a crop is four numbers, x, y, width and height, not {crop!r}") from None
    return x, y, width, height


@dataclass(frozen=True)
class Content:
    """A digest of a query's bytes, taken before it is decoded."""

    digest: bytes
    path: str | None = None
    version: tuple[int, ...] = ()

    @classmethod
    def of(cls, source: Any) -> Content | None:
        """None for what is not cached: a pipe, a huge or unreadable file, or an object of another kind."""
        if isinstance(source, bytes):
            return cls(b"file" + hashlib.sha256(source).digest())
        if isinstance(source, np.ndarray) and source.dtype.kind in "buif":
            pixels = hashlib.sha256(np.ascontiguousarray(source).data).digest()
            return cls(f"array{source.shape}{source.dtype.str}".encode() + pixels)
        if isinstance(source, str) and (version := _version(source)):
            try:
                with open(source, "rb") as file:  # noqa: PTH123
                    return cls(b"file" + hashlib.sha256(file.read()).digest(), source, version)
            except OSError:
                pass
        return None

    def is_unchanged(self) -> bool:
        """Whether the file that was decoded, later and perhaps in a worker, is still the one that was hashed."""
        return self.path is None or _version(self.path) == self.version


def _version(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return ()
    cacheable = stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_CACHED_FILE
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if cacheable else ()
