"""Open raster files with Pillow, under logoseek's limits and with its failures put in plain words."""

from __future__ import annotations

import importlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any, NamedTuple

from PIL import Image

from logoseek.errors import LogoseekError, PictureError
from logoseek.indexer.decode.limits import MAX_BYTES, MAX_COSTLY_PIXELS, MAX_PIXELS, check_size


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
    "PSD": Codec("Psd", "Photoshop"),
    "GIF": Codec("Gif", "GIF"),
    "ICO": Codec("Ico", "icon", max_pixels=4_000_000),
    "WEBP": Codec("WebP", "WebP", 16, MAX_COSTLY_PIXELS),
    "AVIF": Codec("Avif", "AVIF", 16, MAX_COSTLY_PIXELS),
    "JPEG2000": Codec("Jpeg2K", "JPEG 2000", 20, MAX_COSTLY_PIXELS),
    "HEIF": Codec("", "HEIC", 12, MAX_COSTLY_PIXELS),
}
IN_MEMORY = Codec("", "image")
PNG_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
CUT_OFF_WORDS = ("truncated", "not enough", "end of file", "premature")

_pixel_limit: ContextVar[int | None] = ContextVar("pixel_limit", default=None)
_pillows_check = Image._decompression_bomb_check


def _size_check(size: tuple[int, int], *args: Any, **options: Any) -> None:
    limit = _pixel_limit.get()
    if limit is None:
        _pillows_check(size, *args, **options)
    else:
        check_size(size, limit)


# Pillow's pixel limit is one global, and raising it would disarm the rest of the program, other threads included.
# This check is Pillow's own except inside `guarded`, where it also covers pictures within pictures, as in an icon.
Image._decompression_bomb_check = _size_check


@contextmanager
def guarded(codec: Codec) -> Iterator[None]:
    token = _pixel_limit.set(codec.max_pixels)
    try:
        yield
    except (LogoseekError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split()) or type(error).__name__
        if any(word in detail.lower() for word in CUT_OFF_WORDS):
            raise PictureError(f"the {codec.name} file is cut off") from error
        raise PictureError(f"the {codec.name} data is damaged, cut off or of an unusual kind ({detail})") from error
    finally:
        _pixel_limit.reset(token)


def open_image(stream: IO[bytes], kind: str) -> Image.Image:
    """Read the header with the one plugin for this format. Call it inside `guarded`."""
    stream.seek(0)
    image = _heif_reader()(stream) if kind == "HEIF" else _plugin_reader(kind)(stream)
    check_size(image.size, CODECS[kind].max_pixels)
    return image


def without_metadata(png: IO[bytes]) -> IO[bytes]:
    """A PNG less its text and profile. Editors leave megabytes of history there, and Pillow then refuses the file."""
    png.seek(0)
    kept = [png.read(8)]
    while len(head := png.read(8)) == 8:
        body = png.read(min(int.from_bytes(head[:4]), MAX_BYTES) + 4)
        if head[4:] not in PNG_METADATA:
            kept += [head, body]
    return io.BytesIO(b"".join(kept))


def _plugin_reader(kind: str) -> Any:
    plugin = CODECS[kind].plugin
    return getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")


def _heif_reader() -> Any:
    try:
        from pi_heif import HeifImageFile
    except ImportError:
        raise PictureError("reading HEIC needs an extra: pip install 'logoseek[heic]'") from None
    return HeifImageFile
