"""Hits kept for a query's bytes and options, until the index changes."""

from __future__ import annotations

import hashlib
import os
import stat
from dataclasses import dataclass
from typing import Any

import numpy as np

from logoseek.query.request import Request
from logoseek.results import Hit
from logoseek.store import codec
from logoseek.store.cache import ResultCache

LARGEST_CACHED_FILE = 64 << 20


@dataclass(frozen=True)
class Entry:
    """A query's place in the cache. Its bytes are hashed before they are decoded."""

    cache: ResultCache
    digest: bytes
    path: str | None = None
    version: tuple[int, ...] = ()

    @classmethod
    def of(cls, cache: ResultCache, source: Any, request: Request, mode: str) -> Entry | None:
        """None for what is not cached: a pipe, a huge or unreadable file, or an object of another kind."""
        digest = hashlib.sha256(request.key + f"{request.crop} {mode}".encode())
        if isinstance(source, bytes):
            digest.update(b"file" + source)
            return cls(cache, digest.digest())
        if isinstance(source, np.ndarray) and source.dtype.kind in "buif":
            digest.update(f"array{source.shape}{source.dtype.str}".encode())
            digest.update(np.ascontiguousarray(source).data)
            return cls(cache, digest.digest())
        if isinstance(source, str) and (version := _version(source)):
            try:
                with open(source, "rb") as file:  # noqa: PTH123
                    digest.update(b"file" + file.read())
            except OSError:
                return None
            return cls(cache, digest.digest(), source, version)
        return None

    def get(self, stamp: str) -> list[Hit] | None:
        cached = self.cache.get(self._key(stamp))
        return None if cached is None else [Hit.from_json(hit) for hit in codec.from_json(cached)]

    def put(self, stamp: str, hits: list[Hit]) -> None:
        """Unless the file that was decoded, later and perhaps in a worker, is no longer the one that was hashed."""
        if self.path is None or _version(self.path) == self.version:
            self.cache.put(self._key(stamp), codec.to_json([hit.to_json() for hit in hits]))

    def _key(self, stamp: str) -> bytes:
        return hashlib.sha256(stamp.encode() + self.digest).digest()


def _version(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return ()
    cacheable = stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_CACHED_FILE
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if cacheable else ()
