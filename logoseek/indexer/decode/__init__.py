"""Any picture in, upright 8-bit sRGB pixels out. Formats are told by content; docs/pictures.md lists them."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from PIL import Image

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits, sniff
from logoseek.indexer.decode.files import head_of, open_file, opened, read_all
from logoseek.indexer.decode.limits import MAX_BYTES
from logoseek.indexer.decode.pillow import CODECS, IN_MEMORY, guarded
from logoseek.indexer.decode.raster import Raster, decode_raster, whole
from logoseek.indexer.decode.srgb import array_image, check_array
from logoseek.indexer.decode.view import Crop, Decoded, look, page_number

__all__ = [
    "MAX_BYTES",
    "READER_VERSION",
    "Decoded",
    "Source",
    "decode",
    "file_bytes",
    "is_picture",
    "may_have_pages",
    "page_count",
    "portable",
]

Source = str | os.PathLike | bytes | BinaryIO | Image.Image | np.ndarray
Result = TypeVar("Result")

READER_VERSION = 1
"""Raise this when a decoder starts to read some file differently. `add` then reads every file again, once."""

ISOLATED = {"SVG", "PDF", "TIFF", "JPEG2000", "AVIF", "HEIF"}
"""Formats whose headers do not bound their cost, or whose decoders are large. They are only read in workers."""


def decode(source: Source, *, crop: Crop | None = None, page: int = 0, full: bool = False) -> Decoded:
    """Read a picture. `crop` is x, y, width and height in the upright original's pixels, and `page` counts from 0.

    In `full`, no margin is trimmed and no detail is given up, so the limit on pixels is lower.
    Raises PictureError, whose message is the cause alone.
    """
    page = page_number(page)
    try:
        form = portable(source)
        if isinstance(form, np.ndarray):
            limits.check_page(page, 1)
            limits.check_size((form.shape[1], form.shape[0]), limits.MAX_FULL_PIXELS if full else limits.MAX_PIXELS)
            with guarded(IN_MEMORY):
                raster = Raster(array_image(form))
                return look(raster.render, raster.size, crop, full=full)
        with opened(form) as (stream, kind):
            if kind not in ISOLATED:
                return decode_raster(stream, kind, crop, page, full)
        return _isolated(partial(_decode_file, crop=crop, page=page, full=full), form)
    except MemoryError:
        raise PictureError("there is not enough memory for this picture") from None


def page_count(source: Source) -> int:
    """The pages of a TIFF or PDF, without decoding any. Anything else has one."""
    form = portable(source)
    if isinstance(form, np.ndarray):
        return 1
    with opened(form) as (_, kind):
        return _isolated(_count_pages, form) if kind in sniff.PAGED else 1


def portable(source: Source) -> str | bytes | np.ndarray:
    """A form of the source that can be hashed and sent to a worker, and that decodes to the same result."""
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        limits.check_bytes(len(source))
        return bytes(source)
    if isinstance(source, np.ndarray):
        check_array(source)
        limits.check_size((source.shape[1], source.shape[0]))
        return source
    if isinstance(source, Image.Image):
        limits.check_size(source.size)
        if 0 in source.size:
            raise PictureError("the image is empty")
        with guarded(IN_MEMORY):
            return whole(source)
    if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        return read_all(source)
    raise PictureError(f"a picture is a path, bytes, a binary file, an image or an array, not {type(source).__name__}")


def file_bytes(path: str) -> bytes:
    """A picture's file, within the limit, for a machine that cannot open it."""
    with open_file(Path(path)) as stream:
        return read_all(stream)


def is_picture(path: str | os.PathLike) -> bool:
    """Whether a file is a picture by content, or is named like one and so deserves a message if it is not."""
    file = Path(path)
    named_like_one = file.suffix.lower() in sniff.EXTENSIONS and not file.name.startswith("._")
    return named_like_one or sniff.sniff(head_of(file)) not in sniff.NOT_PICTURES


def may_have_pages(path: str | os.PathLike) -> bool:
    """Whether a file starts like a TIFF or a PDF. No decoder is run."""
    return sniff.sniff(head_of(Path(path))) in sniff.PAGED


def _isolated(function: Callable[[Any], Result], form: str | bytes) -> Result:
    from logoseek.runtime.workers import isolated

    return isolated(function, form)


def _decode_file(form: str | bytes, crop: Crop | None, page: int, full: bool) -> Decoded:
    with opened(form) as (stream, kind):
        if kind == "SVG":
            from logoseek.indexer.decode.svg import decode_svg

            limits.check_page(page, 1)
            return decode_svg(stream.read(limits.MAX_SVG_BYTES + 1), crop, full)
        if kind == "PDF":
            from logoseek.indexer.decode.pdf import decode_pdf

            return decode_pdf(stream, crop, page, full)
        return decode_raster(stream, kind, crop, page, full)


def _count_pages(form: str | bytes) -> int:
    with opened(form) as (stream, kind):
        if kind == "PDF":
            from logoseek.indexer.decode.pdf import count_pages

            return count_pages(stream)
        from logoseek.indexer.decode.tiff import page_offsets

        with guarded(CODECS[kind]):
            return len(page_offsets(stream))
