"""Pixels as PNG files and data URIs."""

from __future__ import annotations

import base64
import io

import numpy as np
from PIL import Image


def png(pixels: np.ndarray, *, palette: bool = False) -> bytes:
    """With `palette`, a drawing of few colours takes a third of the room."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.quantize(128, Image.Quantize.FASTOCTREE) if palette else image).save(file, "PNG", compress_level=3)
    return file.getvalue()


def data_uri(file: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64," + base64.b64encode(file).decode()
