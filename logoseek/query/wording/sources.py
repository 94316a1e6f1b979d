"""Where an index keeps its marks' words: names in the metadata, and lettering among the features.

A source has a digest for each block of mark numbers, which changes whenever the words of a mark in it may have.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logoseek.indexer.lettering import Lettering
from logoseek.indexer.member import Member
from logoseek.names import name_fields, name_of
from logoseek.query.wording.terms import Wording, wording
from logoseek.store.codec import checksum, text_bytes
from logoseek.store.features import Table
from logoseek.store.fields import BLOCK
from logoseek.store.snapshot import Snapshot

Read = Callable[[Sequence[Member], np.ndarray], Table]


@dataclass(frozen=True)
class Names:
    snapshot: Snapshot
    live: np.ndarray
    name: ClassVar[str] = "names"
    key: ClassVar[str] = "names"

    def digests(self) -> list[int]:
        columns = [self.snapshot.field_checksums(field) for field in name_fields(self.snapshot.field_names())]
        return [checksum(b"".join(block)) if any(block) else 0 for block in zip(*columns, strict=True)]

    def texts(self, numbers: np.ndarray) -> list[bytes]:
        return [text_bytes(name_of(self.snapshot.details(number)[1]) or "") for number in numbers.tolist()]

    def wording(self, text: bytes) -> Wording:
        return wording(text.decode(errors="ignore"))


@dataclass(frozen=True)
class StoredLettering:
    snapshot: Snapshot
    live: np.ndarray
    member: Lettering
    read: Read
    name: ClassVar[str] = "lettering"

    @property
    def key(self) -> str:
        return self.member.column

    def digests(self) -> list[int]:
        """A number keeps its picture for as long as it lives."""
        bits = np.packbits(self.live).tobytes()
        return [checksum(bits[start : start + BLOCK // 8]) for start in range(0, len(bits), BLOCK // 8)]

    def texts(self, numbers: np.ndarray) -> list[bytes]:
        rows = self.read([self.member], numbers).columns[self.key] if len(numbers) else ()
        return [row.tobytes() if row[0] else b"" for row in rows]

    def wording(self, text: bytes) -> Wording:
        return wording(None, np.frombuffer(text, np.uint8))


Source = Names | StoredLettering
