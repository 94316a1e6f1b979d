"""One source's postings in a file, with a note of the words and the history that they were made from."""

from __future__ import annotations

import mmap
import struct
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from xxhash import xxh3_64

from logoseek.query.wording.postings import Postings
from logoseek.store import codec
from logoseek.store.folder import replacing

VERSION = 3
"""Raise this when the file's layout changes, or the terms that a name gives, and old files are rebuilt."""
ALIGNMENT = 64
_NUMBER = struct.Struct("<Q")


@dataclass(frozen=True)
class Saved:
    """In a file: the arrays, a JSON note, its length, and a checksum."""

    postings: Postings
    texts: np.ndarray
    """uint64 by mark number: the checksum of the text that gave its terms, or 0."""
    digests: np.ndarray
    """uint64: the source's, by block."""
    generation: int
    stamp: str

    def write(self, path: Path, key: str) -> None:
        arrays = [*(getattr(self.postings, field.name) for field in fields(Postings)), self.texts, self.digests]
        note = codec.to_json([self.generation, self.stamp, [(array.dtype.str, array.shape) for array in arrays]])
        pieces = [piece for array in arrays for piece in (array.ravel().data, bytes(-array.nbytes % ALIGNMENT))]
        digest = xxh3_64(seed=_seed(key))
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as file:
            for piece in (*pieces, note, _NUMBER.pack(len(note))):
                digest.update(piece)
                file.write(piece)
            file.write(_NUMBER.pack(digest.intdigest()))

    @classmethod
    def read(cls, path: Path, key: str) -> Saved | None:
        """None if the file is missing, damaged or outdated. The arrays stay mapped, and are not copied."""
        try:
            with path.open("rb") as file:
                data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except (OSError, ValueError):
            return None
        end = len(data) - 2 * _NUMBER.size
        if end < 0 or _NUMBER.pack(codec.checksum(data[: -_NUMBER.size], _seed(key))) != data[-_NUMBER.size :]:
            return None
        generation, stamp, forms = codec.from_json(data[end - _NUMBER.unpack_from(data, end)[0] : end])
        arrays, start = [], 0
        for dtype, shape in forms:
            arrays.append(np.frombuffer(data, dtype, int(np.prod(shape)), start).reshape(shape))
            start += arrays[-1].nbytes + -arrays[-1].nbytes % ALIGNMENT
        return cls(Postings(*arrays[:-2]), arrays[-2], arrays[-1], generation, stamp)


def _seed(key: str) -> int:
    return codec.checksum(key.encode(), VERSION)
