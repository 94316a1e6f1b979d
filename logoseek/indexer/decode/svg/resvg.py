"""Draw plain SVG with resvg, and with fonts that never leave a letter out in silence."""

from __future__ import annotations

import io
import os
import unicodedata
from functools import lru_cache
from pathlib import Path

import numpy as np
import resvg_py
from PIL import Image

from logoseek.errors import PictureError
from logoseek.indexer.decode.svg.tree import SVG_NAMESPACE
from logoseek.indexer.decode.view import Box

FONT_FILE = Path(__file__).parents[1] / "fonts" / "DejaVuSans.ttf"
FONT_FAMILY = "DejaVu Sans"
FAMILY_OPTIONS = ("font", "serif", "sans_serif", "cursive", "fantasy", "monospace")
LAST_SURE_CHARACTER = "\u024f"
NO_CHARACTER = "\U0010fffd"
CHARACTERS_CHECKED = 16
VISIBLE_CATEGORIES = ("L", "N", "S", "Co")
"""Letters, digits, symbols such as emoji, and the private characters of icon fonts."""


def draw(content: str, box: Box, size: tuple[int, int], lettered: bool) -> np.ndarray:
    columns, rows = size
    if lettered:
        # resvg loads no fonts unless the outermost document has a text element.
        content += "<text/>"
    document = (
        f'<svg xmlns="{SVG_NAMESPACE}" width="{columns}" height="{rows}" preserveAspectRatio="none"'
        f' viewBox="{" ".join(map(repr, map(float, box)))}">{content}</svg>'
    )
    options: dict = {"skip_system_fonts": not lettered, "resources_dir": os.devnull, "dpi": 96, "languages": ["en"]}
    if lettered:
        options |= {f"{name}_family": FONT_FAMILY for name in FAMILY_OPTIONS} | {"font_files": [str(FONT_FILE)]}
    try:
        png = resvg_py.svg_to_bytes(document, width=columns, height=rows, **options)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A Rust panic is no Exception.
        raise PictureError(f"the SVG cannot be drawn ({' '.join(str(error).split())})") from None
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def check_fonts(text: str) -> None:
    """A letter that no font holds is drawn as an empty box, which would make unlike wordmarks match."""
    unusual = (each for each in dict.fromkeys(text) if each > LAST_SURE_CHARACTER)
    letters = [each for each in unusual if unicodedata.category(each).startswith(VISIBLE_CATEGORIES)]
    for letter in letters[:CHARACTERS_CHECKED]:
        if _glyph(letter) == _glyph(NO_CHARACTER):
            raise PictureError(f"no installed font has the SVG's letter {letter}: install one, or outline the text")


@lru_cache(maxsize=1024)
def _glyph(character: str) -> bytes:
    return draw(f'<text x="8" y="24">{character}</text>', Box(0, 0, 32, 32), (32, 32), lettered=True).tobytes()
