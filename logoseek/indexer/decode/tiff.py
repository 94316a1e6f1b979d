"""The pages of a TIFF. For workers only."""

from __future__ import annotations

from typing import IO, Any

from PIL.TiffImagePlugin import ImageFileDirectory_v2

from logoseek.indexer.decode.files import identity
from logoseek.indexer.decode.limits import check_page, check_pages

SUBFILE_TYPE = 254
THUMBNAIL_OR_MASK = 0b101

_last_file: dict[object, list[int]] = {}
"""A long file is opened once for each page, and its chain of directories need not be followed each time."""


def page_offsets(stream: IO[bytes]) -> list[int]:
    """Where each page's directory lies. Thumbnails and masks have directories too, but are not pages."""
    if (key := identity(stream)) not in _last_file:
        directory = ImageFileDirectory_v2(_header(stream))
        is_page: dict[int, bool] = {}
        while (offset := directory.next) and offset not in is_page:
            check_pages(len(is_page) + 1)
            stream.seek(offset)
            directory.load(stream)
            is_page[offset] = not directory.get(SUBFILE_TYPE, 0) & THUMBNAIL_OR_MASK
        _last_file.clear()
        _last_file[key] = [offset for offset in is_page if is_page[offset]] or [*is_page][:1]
    return _last_file[key]


def opened_at(stream: IO[bytes], page: int) -> tuple[Any, int]:
    """The file as if that page were its first, and the number of pages."""
    offsets = page_offsets(stream)
    check_page(page, len(offsets))
    header = _header(stream)
    half = len(header) // 2
    first = offsets[page].to_bytes(half, "little" if header.startswith(b"II") else "big")
    return _WithHeader(stream, header[:half] + first), len(offsets)


def _header(stream: IO[bytes]) -> bytes:
    """Its second half is the offset of the first directory, in a BigTIFF too."""
    stream.seek(0)
    header = stream.read(16)
    return header if b"+" in header[2:4] else header[:8]


class _WithHeader:
    def __init__(self, stream: IO[bytes], header: bytes) -> None:
        self._stream, self._header = stream, header

    def read(self, count: int = -1) -> bytes:
        rest, data = self._header[self._stream.tell() :], self._stream.read(count)
        return rest[: len(data)] + data[len(rest) :] if rest else data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
