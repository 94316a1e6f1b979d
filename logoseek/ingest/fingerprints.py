"""Tell whether a stored mark and a page of a file are the same picture, which is quicker than describing the page."""

from __future__ import annotations

from collections.abc import Iterable

from xxhash import xxh3_128_digest

from logoseek.errors import PictureError, StoreError
from logoseek.index import Index
from logoseek.indexer.picture import Picture
from logoseek.runtime.workers import parallel_map
from logoseek.store.marks import Progress

Page = tuple[str, int]  # a path, and a page from 0


class Fingerprints:
    def __init__(self, index: Index, jobs: int | None, progress: Progress) -> None:
        self._index, self._jobs, self._progress = index, jobs, progress
        self.of_page: dict[Page, bytes | None] = {}  # None for a page that cannot be read

    def read(self, pages: Iterable[Page]) -> None:
        pages = [page for page in dict.fromkeys(pages) if page not in self.of_page]
        for done, (page, found) in enumerate(zip(pages, parallel_map(_read, pages, jobs=self._jobs), strict=True), 1):
            self.of_page[page] = found if isinstance(found, bytes) else None
            self._progress("Comparing pictures", done, len(pages))

    def of_mark(self, id: str) -> bytes:
        """Empty for a damaged mark, which is then like no page."""
        try:
            return _fingerprint(Picture.from_bytes(self._index.get(id).picture))
        except (PictureError, StoreError):
            return b""

    def same(self, id: str, page: Page) -> bool:
        """False for a page that has not been read."""
        return bool(self.of_page.get(page)) and self.of_page[page] == self.of_mark(id)


def _read(page: Page) -> bytes:
    return _fingerprint(Picture.read(page[0], page=page[1]))


def _fingerprint(picture: Picture) -> bytes:
    place = [float(number) for number in (*picture.rgb.shape, *picture.region, *picture.size)]
    return xxh3_128_digest(repr(place).encode() + picture.rgb.tobytes())
