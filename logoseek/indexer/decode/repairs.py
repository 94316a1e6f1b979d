"""Files with a flaw that leaves every pixel intact, and that browsers show."""

from __future__ import annotations

import io
import os
import re
import zlib
from typing import IO

import numpy as np
from PIL import Image

from logoseek.indexer.decode.limits import MAX_BYTES
from logoseek.indexer.decode.pillow import open_image

PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
PNG_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
END_OF_IMAGE = b"\xff\xd9"
ZERO_FILL = bytes(512)
"""What an unfinished download leaves in a file that was given its full length beforehand."""
CHECKED_SIZE = (2048, 2048)
PROGRESSIVE_FRAME = b"\xff\xc2"
SCAN_HEADER = re.compile(rb"\xff\xda\0(?:\x08(.)..|\x0a(.).{4}|\x0c(.).{6}|\x0e(.).{8})(.)(.)(.)", re.DOTALL)
TIFF_EXTRA_SAMPLES = 338


def png_without_metadata(png: IO[bytes]) -> IO[bytes]:
    """Pillow refuses a PNG for a wrong checksum on any chunk, or for the megabytes of history that editors leave."""
    png.seek(0)
    kept = [png.read(8)]
    while len(head := png.read(8)) == 8:
        name, body = head[4:], png.read(min(int.from_bytes(head[:4]), MAX_BYTES) + 4)
        sound = zlib.crc32(name + body[:-4]) == int.from_bytes(body[-4:])
        if name in PNG_PIXEL_CHUNKS or (sound and name not in PNG_TEXT_CHUNKS):
            kept += [head, body]
    return io.BytesIO(b"".join(kept))


def jpeg_with_end_marker(jpeg: IO[bytes]) -> IO[bytes]:
    """The file, with the marker added if that is all it lacks: if no noise in its place changes any pixel."""
    jpeg.seek(-2, os.SEEK_END)
    if jpeg.read() == END_OF_IMAGE:
        return jpeg
    header, first_scan = open_image(jpeg, "JPEG"), jpeg.tell()
    jpeg.seek(0)
    data = jpeg.read().removesuffix(b"\xff")
    if data.find(END_OF_IMAGE, first_scan) >= 0:
        return jpeg
    if data.endswith(ZERO_FILL):
        data = data.rstrip(b"\0") + b"\0"
    scans = data[data.rfind(PROGRESSIVE_FRAME, 0, first_scan) :]
    if header.info.get("progressive") and _finished_coefficients(scans) < 64 * len(header.getbands()):
        raise EOFError("truncated")
    if len({_checksum(data + _noise(seed)) for seed in range(3)}) > 1:
        raise EOFError("truncated")
    return io.BytesIO(data + END_OF_IMAGE)


def without_unused_alpha(image: Image.Image) -> Image.Image:
    """Many programs leave the fourth byte of a BMP's pixels at zero, and so of a TIFF's that does not call it alpha."""
    padded = image.format == "BMP" or TIFF_EXTRA_SAMPLES not in getattr(image, "tag_v2", [TIFF_EXTRA_SAMPLES])
    return image.convert("RGB") if padded and image.mode == "RGBA" and image.getbbox() is None else image


def _finished_coefficients(scans: bytes) -> int:
    """How many coefficients of all components a progressive JPEG's scans bring to their last bit."""
    headers = (b"".join(groups) for groups in SCAN_HEADER.findall(scans))
    return sum(components * (last - first + 1) for components, first, last, bits in headers if bits & 15 == 0)


def _checksum(jpeg: bytes) -> int:
    image = open_image(io.BytesIO(jpeg), "JPEG")
    image.draft(None, CHECKED_SIZE)
    return zlib.crc32(image.tobytes())


def _noise(seed: int) -> bytes:
    """Scan data, with each restart marker in case the file stops just where one is due."""
    runs = np.random.default_rng(seed).integers(0, 255, (8, 64), np.uint8)
    return b"".join(run.tobytes() + bytes([0xFF, 0xD0 + number]) for number, run in enumerate(runs)) + END_OF_IMAGE
