"""Open raster files with Pillow, under logoseek's limits and with its failures put in plain words."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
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
    stream.seek(0)
    image = _reader(kind)(stream)
    check_size(image.size, CODECS[kind].max_pixels)
    return image


@contextmanager
def without_pixel_limit() -> Iterator[None]:
    """Lift Pillow's own limit, which is below logoseek's. It holds for the whole process: for workers only."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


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
