"""The flattened copy in a Photoshop file. Pillow reads the header, but misreads files with extra channels."""

from __future__ import annotations

import os
import struct
from typing import IO

import numpy as np
from PIL import Image, ImageChops

from logoseek.errors import PictureError

HEADER = struct.Struct(">12xH8xH2x")
COLOUR_CHANNELS = {"RGB": 3, "RGBA": 3, "LAB": 3, "CMYK": 4}
VERSION_INFO = 1057
RAW, PACK_BITS = 0, 1


def flattened(header: Image.Image, stream: IO[bytes]) -> Image.Image:
    """An extra channel is transparency only if the count of layers is negative. Otherwise it is a saved selection."""
    if any(kind == VERSION_INFO and data[4:5] == b"\0" for kind, _, data in getattr(header, "resources", [])):
        raise PictureError("the Photoshop file has no flattened copy: save it with Maximize Compatibility, or as PNG")
    stream.seek(0)
    channels, depth = HEADER.unpack(stream.read(HEADER.size))
    for _ in ("palette", "resources"):
        stream.seek(int.from_bytes(stream.read(4)), os.SEEK_CUR)
    start, (length, layers_length, layers) = stream.tell(), struct.unpack(">IIh", stream.read(10).ljust(10))
    stream.seek(start + 4 + length)
    mode, count = header.mode.replace("RGBA", "RGB"), COLOUR_CHANNELS.get(header.mode, 1)
    transparent = length and layers_length and layers < 0 and channels > count and mode in ("L", "RGB")
    planes = _planes(stream, "1" if depth == 1 else "L", header.size, channels, count + bool(transparent))
    if transparent:
        mode, planes = mode + "A", [*(_without_matte(plane, planes[-1]) for plane in planes[:-1]), planes[-1]]
    elif mode in ("1", "CMYK"):
        planes = [ImageChops.invert(plane) for plane in planes]
    image = planes[0] if len(planes) == 1 else Image.merge(mode, planes)
    if mode == "P" and header.palette:
        image.putpalette(header.palette.palette, "RGB;L")
    image.info.update(header.info)
    return image


def _planes(stream: IO[bytes], mode: str, size: tuple[int, int], channels: int, wanted: int) -> list[Image.Image]:
    width, height = size
    if {RAW: False, PACK_BITS: True}[int.from_bytes(stream.read(2))]:
        lengths = np.frombuffer(stream.read(2 * channels * height), ">u2").reshape(channels, height).sum(axis=1)
        return [Image.frombytes(mode, size, stream.read(int(length)), "packbits", mode) for length in lengths[:wanted]]
    length = height * ((width + 7) // 8 if mode == "1" else width)
    return [Image.frombytes(mode, size, stream.read(length)) for _ in range(wanted)]


def _without_matte(plane: Image.Image, alpha: Image.Image) -> Image.Image:
    """Photoshop blends the flattened colours with white, which leaves their negative multiplied by alpha."""
    return ImageChops.invert(Image.merge("La", [ImageChops.invert(plane), alpha]).convert("LA").getchannel(0))
