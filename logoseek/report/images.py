"""Pixels as picture files and data URIs."""

from __future__ import annotations

import base64
import io

import numpy as np
from PIL import Image

JPEG_QUALITY = 88
FEW_COLOURS = 2048


def png(pixels: np.ndarray, *, palette: bool = False) -> bytes:
    """With `palette`, a drawing of few colours takes a third of the room."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.quantize(128, Image.Quantize.FASTOCTREE) if palette else image).save(file, "PNG", compress_level=3)
    return file.getvalue()


def jpeg(rgb: np.ndarray) -> bytes:
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()


def data_uri(file: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64," + base64.b64encode(file).decode()


def embedded(rgb: np.ndarray) -> str:
    """A data URI: a PNG of a drawing, or a JPEG of a photograph or a scan."""
    image = Image.fromarray(rgb)
    if not image.getcolors(FEW_COLOURS):
        return data_uri(jpeg(rgb), "jpeg")
    image.quantize(256, Image.Quantize.MEDIANCUT).save(file := io.BytesIO(), "PNG")
    return data_uri(file.getvalue())
