"""The best picture in a Windows icon."""

from __future__ import annotations

import io
import struct
from typing import IO

from PIL import BmpImagePlugin, Image, PngImagePlugin

from logoseek.indexer.decode.limits import MAX_ICON_PIXELS, check_size

ENTRY = struct.Struct("<2B4xH2I")
BITMAP_HEADER = struct.Struct("<Iii2xH16xI")


def read_icon(stream: IO[bytes]) -> Image.Image:
    """The largest picture, and of those the one with the most colours."""
    entries = ENTRY.iter_unpack(stream.read(ENTRY.size * int.from_bytes(stream.read(6)[4:], "little")))
    *_, offset = max(entries, key=lambda entry: ((entry[0] or 256) * (entry[1] or 256), entry[2] or 32))
    stream.seek(offset)
    data = stream.read(8 * MAX_ICON_PIXELS)
    return PngImagePlugin.PngImageFile(io.BytesIO(data)) if data.startswith(b"\x89PNG") else _bitmap(data)


def _bitmap(data: bytes) -> Image.Image:
    """Colours above a 1-bit mask. With 32 bits a pixel the mask counts only if the alpha bytes are all unused."""
    header_length, width, both_heights, bits, colours = BITMAP_HEADER.unpack_from(data)
    size = width, height = width, both_heights // 2
    check_size(size, MAX_ICON_PIXELS)
    image = BmpImagePlugin.DibImageFile(io.BytesIO(data[:8] + struct.pack("<i", height) + data[12:])).convert("RGB")
    start = header_length + 4 * (colours or (1 << bits if bits <= 8 else 0))
    end, mask_row = start + height * ((width * bits + 31) // 32 * 4), (width + 31) // 32 * 4
    if bits == 32 and any(alpha := data[start + 3 : end : 4]):
        image.putalpha(Image.frombytes("L", size, alpha, "raw", "L", 0, -1))
    elif len(data) >= end + height * mask_row:
        image.putalpha(Image.frombytes("1", size, data[end:], "raw", "1;I", mask_row, -1))
    return image
