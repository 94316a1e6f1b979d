"""What logoseek refuses to read. Each limit is checked before the work that it bounds."""

from __future__ import annotations

from logoseek.errors import PictureError

MAX_BYTES = 1 << 30
MAX_PIXELS = 300_000_000
MAX_COSTLY_PIXELS = 110_000_000
MAX_FULL_PIXELS = 100_000_000
MAX_ICON_PIXELS = 4_000_000
MAX_SIDE = 100_000
MAX_PAGES = 1_000
MAX_SVG_BYTES = 32 << 20
MAX_SVG_ELEMENTS = 200_000
MAX_SVG_DEPTH = 200
MAX_SVG_NESTING = 3
MAX_CSS_VALUE = 100_000
MAX_PDF_UNPACKED = 64 << 20
MAX_DRAWING_MEMORY = 1 << 30


def check_bytes(count: int, limit: int = MAX_BYTES, what: str = "the file") -> None:
    if count > limit:
        raise PictureError(f"{what} is larger than the limit of {limit >> 20:,} MiB")


def check_size(size: tuple[int, int], limit: int = MAX_PIXELS) -> None:
    width, height = size
    if width * height > limit:
        raise PictureError(f"{width:,} x {height:,} pixels is past the limit of {limit // 10**6} megapixels")
    if max(size) > MAX_SIDE:
        raise PictureError(f"{width:,} x {height:,} pixels is past the limit of {MAX_SIDE:,} pixels a side")


def check_pages(pages: int) -> None:
    if pages > MAX_PAGES:
        raise PictureError(f"the file has more pages than the limit of {MAX_PAGES:,}")


def check_page(page: int, pages: int) -> None:
    if not 0 <= page < pages:
        raise PictureError(f"there is no page {page + 1}: the file has {pages} page{'s' * (pages != 1)}")


def check_total_pixels(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise PictureError(f"the embedded pictures are past the limit of {MAX_PIXELS // 10**6} megapixels in all")
