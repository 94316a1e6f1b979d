"""A FAISS index in a file, with a note of which marks of which history it holds."""

from __future__ import annotations

import mmap
import struct
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from logoseek.store import codec
from logoseek.store.folder import replacing
from logoseek.store.vectors.engine import faiss
from logoseek.store.vectors.exact import Rows
from logoseek.store.vectors.inverted import Grid, Inverted

LAYOUT = 1
"""Raise this when the file's layout changes, and old files are rebuilt."""
_LENGTHS = struct.Struct("<QQ")
_CHECKSUM = struct.Struct("<Q")


@dataclass(frozen=True)
class Saved:
    """In a file: FAISS's own bytes, a bit for each number, a JSON note, the lengths of those two, and a checksum."""

    rows: Rows | Inverted
    held: np.ndarray
    """bool by mark number."""
    generation: int
    stamp: str

    def write(self, path: Path) -> None:
        inverted = self.rows if isinstance(self.rows, Inverted) else None
        index = self.rows.index if isinstance(self.rows, Inverted) else self.rows.to_faiss()
        grid = asdict(inverted.grid) if inverted is not None else None
        note = {"generation": self.generation, "stamp": self.stamp, "numbers": len(self.held), "grid": grid}
        bits, text = np.packbits(self.held).tobytes(), codec.to_json(note)
        digest = xxh3_64(seed=LAYOUT)
        failures: list[OSError] = []
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as file:

            def put(data: bytes) -> int:
                digest.update(data)
                try:
                    file.write(data)
                except OSError as error:  # It must not pass through FAISS, which would hide what it is.
                    failures.append(error)
                return len(data)

            faiss.write_index(index, faiss.PyCallbackIOWriter(put))
            put(bits + text + _LENGTHS.pack(len(bits), len(text)))
            put(_CHECKSUM.pack(digest.intdigest()))
            if failures:
                raise failures[0]

    @classmethod
    def read(cls, path: Path) -> Saved | None:
        """None if the file is missing or damaged. An inverted file's lists stay mapped, and are not copied."""
        try:
            with path.open("rb") as file:
                data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        except (OSError, ValueError):
            return None
        end = len(data) - _CHECKSUM.size - _LENGTHS.size
        checked = data[: -_CHECKSUM.size].data
        if end < 0 or xxh3_64_intdigest(checked, LAYOUT) != _CHECKSUM.unpack_from(data.data, len(checked))[0]:
            return None
        bits, text = _LENGTHS.unpack_from(checked, end)
        note = codec.from_json(checked[end - text : end])
        end -= text + bits
        held = np.unpackbits(data[end : end + bits], count=note["numbers"]).view(bool)
        try:
            index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(data), end))
        except RuntimeError:
            return None
        rows = Inverted(index, Grid(**note["grid"]), data) if note["grid"] else Rows.from_faiss(index)
        return cls(rows, held, note["generation"], note["stamp"])
