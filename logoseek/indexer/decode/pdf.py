"""Pages of PDF and PDF-based Illustrator files, drawn by PDFium at one pixel to the point. For workers only."""

from __future__ import annotations

import io
import re
import zlib
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager
from mmap import ACCESS_READ, mmap
from typing import IO, Any

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits
from logoseek.indexer.decode.files import identity
from logoseek.indexer.decode.view import Box, Crop, Decoded, View, canvas, extent, look
from logoseek.runtime import memory

STREAM = re.compile(rb"stream(?<!endstream)\r?\n")
DICTIONARY_BYTES = 600
IMAGE = re.compile(rb"/Subtype\s*/Image")
SUSPICIOUS_RATIO = 30
UNPACKING_STEP = 1 << 10
BYTES_PER_IMAGE_PIXEL = 6
PAPER_WHITE = 250
PAPER_SHARE = 0.95
MOST_BYTES_KEPT = 64 << 20
NOTICE = re.compile(r"Adobe.*Illustrator.*PDF|PDF.*Adobe.*Illustrator", re.DOTALL)
ENGLISH_NOTICE = re.compile(r"saved\s+without\s+PDF\s+Content", re.IGNORECASE)
NOTICE_CHARACTERS = 600


class _Source(io.RawIOBase):
    """Stands for a file, so that PDFium can keep a document while the file is closed and opened again."""

    stream: Any = None
    bytes_read = 0

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        self.bytes_read += len(buffer)
        return self.stream.readinto(buffer)


class _LastDocument:
    """Pages are asked for one at a time, and checking and parsing the whole file for each would be quadratic."""

    def __init__(self) -> None:
        self._key: Hashable = None
        self._source = _Source()
        self._document: pdfium.PdfDocument | None = None

    @contextmanager
    def opened(self, stream: IO[bytes]) -> Iterator[pdfium.PdfDocument]:
        if (key := identity(stream)) != self._key:
            self._close()
            _check_streams(
                stream.getvalue() if isinstance(stream, io.BytesIO) else mmap(stream.fileno(), 0, access=ACCESS_READ)
            )
            self._key = key
        self._source.stream, keep = stream, False
        try:
            if self._document is None:
                with memory.capped(limits.MAX_DRAWING_MEMORY):
                    self._document = pdfium.PdfDocument(self._source)
            limits.check_pages(len(self._document))
            yield self._document
            # PDFium holds on to all that it has read.
            keep = len(self._document) > 1 and self._source.bytes_read < MOST_BYTES_KEPT
        except pdfium.PdfiumError as error:
            locked = "password" in str(error).lower()
            raise PictureError("the PDF needs a password" if locked else "the PDF is damaged or cut off") from error
        finally:
            if not keep:
                self._close()
            self._source.stream = None

    def _close(self) -> None:
        if self._document is not None:
            self._document.close()
        self._document, self._source.bytes_read = None, 0


_last = _LastDocument()


def decode_pdf(stream: IO[bytes], crop: Crop | None, page: int, full: bool = False) -> Decoded:
    with _last.opened(stream) as document:
        limits.check_page(page, len(document))
        with memory.capped(limits.MAX_DRAWING_MEMORY):
            sheet = document[page]
            cost = _image_pixels(sheet) * BYTES_PER_IMAGE_PIXEL
            if _is_illustrators_notice(document, sheet):
                raise PictureError(
                    "the Illustrator file was saved without PDF content: save it with Create PDF Compatible File"
                )
        with memory.reserved(cost), memory.capped(limits.MAX_DRAWING_MEMORY + cost), closing(sheet):
            return look(_Sheet(sheet).render, sheet.get_size(), crop, len(document), full)


def count_pages(stream: IO[bytes]) -> int:
    with _last.opened(stream) as document:
        return len(document)


def _is_illustrators_notice(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> bool:
    """In place of the artwork there is only a text, in the program's language, that names Illustrator and PDF."""
    if any(
        each.type not in (pdfium.raw.FPDF_PAGEOBJ_TEXT, pdfium.raw.FPDF_PAGEOBJ_FORM) for each in page.get_objects()
    ):
        return False
    with closing(page.get_textpage()) as layer:
        text = layer.get_text_range()[:NOTICE_CHARACTERS]
    by_illustrator = "Illustrator" in document.get_metadata_value("Creator")
    return bool((NOTICE if by_illustrator else ENGLISH_NOTICE).search(text))


class _Sheet:
    """A page has no colour of its own, so white ink shows, unless the artwork itself lies on a white rectangle."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self._page = page
        self._on_paper: bool | None = None

    def render(self, box: Box, *, full: bool = False) -> View:
        columns, rows = canvas(box, full)
        width, height = self._page.get_size()
        across, down = columns / box.width, rows / box.height
        raw = pdfium.raw
        with closing(pdfium.PdfBitmap.new_native(columns, rows, raw.FPDFBitmap_BGRA, rev_byteorder=True)) as bitmap:
            placement = map(round, (-box.x * across, -box.y * down, width * across, height * down))
            raw.FPDF_RenderPageBitmap(bitmap, self._page, *placement, 0, raw.FPDF_ANNOT | raw.FPDF_REVERSE_BYTE_ORDER)
            pixels = bitmap.to_numpy().copy()
        if self._on_paper is None:
            self._on_paper = _white_backed(pixels)
        if self._on_paper:
            paper = Image.new("RGBA", (columns, rows), "white")
            pixels = np.asarray(Image.alpha_composite(paper, Image.fromarray(pixels)).convert("RGB"))
        return View(pixels, box, reduced=max(width * across, height * down) < limits.MAX_SIDE)


def _white_backed(pixels: np.ndarray) -> bool:
    """Whether ink lies on a white rectangle, as a placed scan's does. Such white is paper, not part of the mark."""
    solid = pixels[..., 3] == 255
    white = solid & (np.minimum(np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]) >= PAPER_WHITE)
    found = extent(white)
    if found is None:
        return False
    left, top, right, bottom = found
    backing = white[top:bottom, left:right]
    rim = np.concatenate([backing[0], backing[-1], backing[:, 0], backing[:, -1]])
    filled = solid[top:bottom, left:right]
    return bool(filled.mean() >= PAPER_SHARE and rim.mean() >= 0.5 and (filled & ~backing).any())


def _image_pixels(page: pdfium.PdfPage) -> int:
    total = 0
    for image in page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        width, height = image.get_px_size()
        limits.check_size((width, height))
        total += width * height
    limits.check_total_pixels(total)
    return total


def _check_streams(data: bytes | mmap) -> None:
    """Refuse Flate streams that unpack to too much, before PDFium does so. Images are bounded by their pixels."""
    room = limits.MAX_PDF_UNPACKED
    for stream in STREAM.finditer(data):
        dictionary = data[max(0, stream.start() - DICTIONARY_BYTES) : stream.start()].rpartition(b" obj")[2]
        layers = dictionary.count(b"/Fl")
        if layers > 1 or (layers and not IMAGE.search(dictionary)):
            room -= _unpacked_length(memoryview(data)[stream.end() :], layers, room)
            limits.check_bytes(limits.MAX_PDF_UNPACKED - room, limits.MAX_PDF_UNPACKED, "the unpacked PDF")


def _unpacked_length(packed: memoryview, layers: int, room: int) -> int:
    """Counted up to just past `room`. A stream that starts out packed no tighter than usual counts as nothing."""
    inflater, pieces, length = zlib.decompressobj(), [], 0
    try:
        for start in range(0, len(packed), UNPACKING_STEP):
            piece = inflater.decompress(packed[start : start + UNPACKING_STEP])
            length += len(piece)
            if layers > 1:
                pieces.append(piece)
            elif not inflater.eof and length < SUSPICIOUS_RATIO * (start + UNPACKING_STEP):
                return 0
            if inflater.eof or length > room:
                break
    except zlib.error:
        return length
    if layers > 1 and length <= room:
        return _unpacked_length(memoryview(b"".join(pieces)), layers - 1, room)
    return length
