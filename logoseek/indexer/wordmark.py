"""The working picture of a word mark, which has none of its own: its name in plain capitals, as registers print it.

The first pixels of the margin hold a signature, a bit in each, one shade of blue from white. It says that the picture
was drawn, and from which name, wherever the picture goes. It also keeps apart names whose capitals look the same.
"""

from __future__ import annotations

import hashlib
import math
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from logoseek.errors import LogoseekError
from logoseek.names import name_of
from logoseek.store.marks import Mark, NewMark

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

    from logoseek.indexer.picture import Picture

FONT_FILE = Path(__file__).parent / "decode" / "fonts" / "DejaVuSans.ttf"
EM, LINE, SHORTEST_LINE = 64, 80, 20
TILES, TILE = 6, 8
"""A character that the font lacks is drawn as a square of this many tiles each way, in a pattern of its own."""
DRAWN, DIGEST_BYTES = b"\xd7ord", 8
WHITE, OFF_WHITE = 255, 250
_PALETTE_START = b"PLTE" + bytes((WHITE, WHITE, OFF_WHITE))
_drawing = threading.Lock()


def draw(name: str) -> Picture:
    """`name` is as `name_of` gives it."""
    from logoseek.indexer.picture import Picture

    capitals = name.upper()
    lines = textwrap.wrap(capitals, max(SHORTEST_LINE, round(math.sqrt(8 * len(capitals)))))
    with _drawing:
        strips = [np.hstack([_run(piece) for piece in _pieces(line)]) for line in lines]
    width = max(strip.shape[1] for strip in strips)
    ink = np.zeros((LINE * (len(strips) + 1), width), np.uint8)
    for number, strip in enumerate(strips):
        left = (width - strip.shape[1]) // 2
        ink[LINE * number : LINE * (number + 2), left : left + strip.shape[1]] |= strip
    picture = Picture.read(WHITE - np.pad(ink, LINE // 8))
    bits = np.unpackbits(np.frombuffer(_signature(name), np.uint8))
    spare = -(-len(bits) // picture.rgb.shape[1]) if picture.rgb.shape[1] < len(bits) else 0
    rgb = np.pad(picture.rgb, ((spare, spare), (0, 0), (0, 0)), constant_values=WHITE)
    rgb.reshape(-1, 3)[np.flatnonzero(bits), 2] = OFF_WHITE
    return Picture(rgb, (0, 0, rgb.shape[1], rgb.shape[0]), (rgb.shape[1], rgb.shape[0]))


def is_drawn(png: bytes) -> bool:
    """Whether a stored picture is a word mark's."""
    return _signature_in(png).startswith(DRAWN)


def renamed(updates: Iterable[tuple[str, Mapping[str, Any]]], get: Callable[[str], Mark]) -> Iterator[NewMark]:
    """The word marks to add again after these updates, since their pictures show some other name."""
    for id in dict.fromkeys(id for id, details in updates if name_of(details.get("meta") or {})):
        with suppress(LogoseekError):  # The mark is damaged, or has been removed since.
            mark = get(id)
            found, name = _signature_in(mark.picture), name_of(mark.meta)
            if name and found.startswith(DRAWN) and found != _signature(name):
                yield NewMark(None, id, mark.meta, origin=mark.origin)


def _signature(name: str) -> bytes:
    return DRAWN + _digest(name)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:DIGEST_BYTES]


def _signature_in(png: bytes) -> bytes:
    """A signature's first bit is set, so most other pictures are known by their palette, without being decoded."""
    if _PALETTE_START not in png:
        return b""
    from logoseek.indexer.picture import Picture

    blues = Picture.from_bytes(png).rgb.reshape(-1, 3)[: 8 * (len(DRAWN) + DIGEST_BYTES), 2]
    return np.packbits(blues == OFF_WHITE).tobytes()


@cache
def _font() -> FreeTypeFont:
    from PIL import ImageFont

    return ImageFont.truetype(FONT_FILE, EM)


@lru_cache(maxsize=1 << 12)
def _is_lacking(character: str) -> bool:
    """The font has nothing for it, or only the box that it has for everything else."""
    if character == " " or not character.isprintable():
        return character != " "
    glyph, box = (bytes(_font().getmask(each)) for each in (character, "\uffff"))
    return glyph == box or not any(glyph)


def _pieces(line: str) -> list[str]:
    """Runs that the font can draw, and each character that it cannot."""
    pieces: list[str] = []
    for character in line:
        if pieces and not _is_lacking(character) and not _is_lacking(pieces[-1][-1]):
            pieces[-1] += character
        else:
            pieces.append(character)
    return pieces


def _run(piece: str) -> np.ndarray:
    """(2 LINE, width) uint8 ink. The room above and below is for accents."""
    from PIL import Image, ImageDraw

    if _is_lacking(piece[0]):
        tiles = np.unpackbits(np.frombuffer(_digest(piece), np.uint8))[: TILES**2].reshape(TILES, TILES) * WHITE
        top = LINE + EM // 2 - TILES * TILE
        return np.pad(tiles.repeat(TILE, 0).repeat(TILE, 1), ((top, LINE - EM // 2), (TILE, TILE)))
    left, _, right, _ = map(int, _font().getbbox(piece, anchor="ls"))
    image = Image.new("L", (max(1, right - min(left, 0)), 2 * LINE))
    ImageDraw.Draw(image).text((-min(left, 0), LINE + EM // 2), piece, WHITE, _font(), anchor="ls")
    return np.asarray(image)
