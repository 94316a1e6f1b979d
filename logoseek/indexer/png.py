"""Writes small pictures as PNG, with a palette where they have few colours. That halves most marks."""

from __future__ import annotations

import struct
import zlib

import numpy as np

from logoseek.runtime.jit import compiled

SIGNATURE = b"\x89PNG\r\n\x1a\n"
AFTER_HEADER = 33
TRUE_COLOUR, PALETTE = 2, 3
UP_FILTER = 2


def chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(data, zlib.crc32(name)))


def encode(rgb: np.ndarray, extra: bytes) -> bytes:
    """`extra` chunks follow the header directly."""
    height, width = rgb.shape[:2]
    lines, palette = _indexed(np.require(rgb, requirements=("C", "W")))
    if len(palette) == 0:
        flat = rgb.reshape(height, -1)
        lines = np.full((height, 1 + 3 * width), UP_FILTER, np.uint8)
        lines[0, 1:] = flat[0]
        np.subtract(flat[1:], flat[:-1], out=lines[1:, 1:])
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    header = struct.pack(">IIBB3x", width, height, 8, PALETTE if len(palette) else TRUE_COLOUR)
    colours = chunk(b"PLTE", palette.tobytes()) if len(palette) else b""
    pixels = chunk(b"IDAT", packer.compress(lines) + packer.flush())  # type: ignore[arg-type]
    return SIGNATURE + chunk(b"IHDR", header) + extra + colours + pixels + chunk(b"IEND", b"")


@compiled
def _indexed(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unfiltered lines of palette indices, and the palette; an empty one if there are over 256 colours."""
    lines, palette = np.zeros((rgb.shape[0], 1 + rgb.shape[1]), np.uint8), np.empty((256, 3), np.uint8)
    keys, indices = np.full(1024, -1, np.int32), np.empty(1024, np.uint8)
    count, last, slot = 0, -1, 0
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            key = rgb[y, x, 0] * 65536 + rgb[y, x, 1] * 256 + rgb[y, x, 2]
            if key != last:
                last, slot = key, key * 2654435761 >> 20 & 1023
                while keys[slot] != key and keys[slot] >= 0:
                    slot = (slot + 1) & 1023
                if keys[slot] < 0:
                    if count == 256:
                        return lines, palette[:0]
                    keys[slot], indices[slot] = key, count
                    for c in range(3):
                        palette[count, c] = rgb[y, x, c]
                    count += 1
            lines[y, 1 + x] = indices[slot]
    return lines, palette[:count]
