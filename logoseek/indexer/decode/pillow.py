"""Open raster files with Pillow, under logoseek's limits and with its failures put in plain words."""

from __future__ import annotations

import importlib
import io
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any, NamedTuple

from PIL import Image

from logoseek.errors import LogoseekError, PictureError
from logoseek.indexer.decode.limits import MAX_COSTLY_PIXELS, MAX_ICON_PIXELS, MAX_PIXELS, check_size


class Codec(NamedTuple):
    plugin: str
    name: str
    bytes_per_pixel: int = 4
    """Roughly the decoder's peak memory."""
    max_pixels: int = MAX_PIXELS


CODECS = {
    "PNG": Codec("Png", "PNG"),
    "JPEG": Codec("Jpeg", "JPEG", 6),
    "TIFF": Codec("Tiff", "TIFF", 8),
    "BMP": Codec("Bmp", "BMP"),
    "PPM": Codec("Ppm", "PNM"),
    "PSD": Codec("Psd", "Photoshop", 12),
    "GIF": Codec("Gif", "GIF"),
    "ICO": Codec("", "icon", max_pixels=MAX_ICON_PIXELS),
    "WEBP": Codec("WebP", "WebP", 16, MAX_COSTLY_PIXELS),
    "AVIF": Codec("Avif", "AVIF", 16, MAX_COSTLY_PIXELS),
    "JPEG2000": Codec("Jpeg2K", "JPEG 2000", 20, MAX_COSTLY_PIXELS),
    "HEIF": Codec("", "HEIC", 12, MAX_COSTLY_PIXELS),
}
JPEG_FRAMES, JPEG_SCAN = (0xC0, 0xC1, 0xC2), 0xDA
IN_MEMORY = Codec("", "image")
CUT_OFF_WORDS = ("truncated", "not enough", "end of file", "premature")


@contextmanager
def guarded(codec: Codec) -> Iterator[None]:
    try:
        yield
    except (LogoseekError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise PictureError(f"the {codec.name} picture is past the limit on pixels") from error
    except Exception as error:
        detail = " ".join(str(error).split()) or type(error).__name__
        if any(word in detail.lower() for word in CUT_OFF_WORDS):
            raise PictureError(f"the {codec.name} file is cut off") from error
        raise PictureError(f"the {codec.name} data is damaged, cut off or of an unusual kind ({detail})") from error


def open_image(stream: IO[bytes], kind: str) -> Image.Image:
    """Read the header with the one plugin for this format. Call it inside `guarded`."""
    is_large = kind == "JPEG" and _jpeg_pixels(stream) > (Image.MAX_IMAGE_PIXELS or 0)
    stream.seek(0)
    with without_pixel_limit() if is_large else nullcontext():
        image = _reader(kind)(stream)
    check_size(image.size, CODECS[kind].max_pixels)
    return image


@contextmanager
def without_pixel_limit() -> Iterator[None]:
    """Lift Pillow's own limit, which is below logoseek's. That holds for the whole process, so be brief."""
    with _lifting:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


_lifting = threading.RLock()


def _jpeg_pixels(stream: IO[bytes]) -> int:
    """By the frame header, which Pillow will not read past its own limit."""
    stream.seek(2)
    while len(head := stream.read(9)) == 9 and head[0] == 0xFF and head[1] != JPEG_SCAN:
        _, marker, length, _, height, width = struct.unpack(">BBHBHH", head)
        if marker in JPEG_FRAMES:
            return width * height
        stream.seek(length + 2 - len(head), io.SEEK_CUR)
    return 0


def _reader(kind: str) -> Any:
    if plugin := CODECS[kind].plugin:
        return getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    if kind == "ICO":
        from logoseek.indexer.decode.icon import read_icon

        return read_icon
    try:
        from pi_heif import HeifImageFile
    except ImportError:
        raise PictureError("reading HEIC needs an extra: pip install 'logoseek[heic]'") from None
    return HeifImageFile
