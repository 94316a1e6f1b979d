"""Any picture in, upright 8-bit sRGB pixels out."""

from __future__ import annotations

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps

from logoseek.errors import PictureError

Source = str | os.PathLike | bytes | BinaryIO | Image.Image | np.ndarray
LONG_SIDE = 1024
FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "ICO", "JPEG2000", "TIFF", "PPM")
EXTENSIONS = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".ico", ".jp2", ".tif", ".tiff", ".svg", ".pdf"}


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray
    region: tuple[float, float, float, float]
    size: tuple[int, int]
    pages: int = 1


def decode(source: Source, *, crop: tuple[int, int, int, int] | None = None, page: int = 0) -> Decoded:
    try:
        source = portable(source)
        if isinstance(source, np.ndarray):
            image = Image.fromarray(source)
        else:
            image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS)
            image.seek(page)
            ImageOps.exif_transpose(image, in_place=True)
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except Exception as error:
        raise PictureError(str(error)) from error
    size = image.size
    x, y, w, h = crop or (0, 0, *size)
    if crop:
        image = image.crop((x, y, x + w, y + h))
    image.thumbnail((LONG_SIDE, LONG_SIDE))
    return Decoded(np.asarray(image), (x, y, w, h), size)


def portable(source: Any) -> str | bytes | np.ndarray:
    if isinstance(source, Image.Image):
        return decode(np.asarray(source.convert("RGBA"))).pixels
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    return source if isinstance(source, bytes | np.ndarray) else source.read()


def is_picture(path: str | os.PathLike) -> bool:
    return Path(path).suffix.lower() in EXTENSIONS
