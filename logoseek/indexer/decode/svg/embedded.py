"""The pictures that an SVG carries in data: URIs. resvg sees only copies that logoseek has read and rewritten."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import Element, tostring

import numpy as np
from PIL import Image

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits
from logoseek.indexer.decode.pillow import CODECS, guarded, open_image
from logoseek.indexer.decode.raster import Raster, with_raster
from logoseek.indexer.decode.repairs import png_without_metadata
from logoseek.indexer.decode.sniff import HEAD_BYTES, sniff
from logoseek.indexer.decode.svg.tree import IMAGES, SVG_NAMESPACE, Allowance, payload
from logoseek.indexer.decode.view import window

EMBEDDED_SIDE = 2048
Parser = Callable[[bytes, Allowance], Element]


@dataclass(frozen=True)
class Embedded:
    element: Element
    kind: str
    content: bytes | Element


def rewrite_embedded(root: Element, used: Allowance, parse: Parser) -> list[Element]:
    """Rewrite every data: URI under `root`, once all are known to be within limits. Returns the SVGs among them."""
    found = _find(root, used, parse, 1)
    limits.check_total_pixels(sum(_pixels(e.content, e.kind) for e in found if isinstance(e.content, bytes)))
    for each in found:
        if isinstance(each.content, bytes):
            media, data = "png", _as_png(each.content, each.kind, each.element)
        else:
            each.content.set("xmlns", SVG_NAMESPACE)
            media, data = "svg+xml", tostring(each.content)
        each.element.set("href", f"data:image/{media};base64,{base64.b64encode(data).decode()}")
    return [each.content for each in found if isinstance(each.content, Element)]


def _find(root: Element, used: Allowance, parse: Parser, depth: int) -> list[Embedded]:
    """Innermost first."""
    found = []
    for element in root.iter():
        if element.tag not in IMAGES or element.get("href", "#").startswith("#"):
            continue
        data = payload(element.attrib.pop("href"))
        kind = sniff(data[:HEAD_BYTES])
        if kind == "SVG":
            if depth > limits.MAX_SVG_NESTING:
                raise PictureError(f"SVGs lie within SVGs deeper than the limit of {limits.MAX_SVG_NESTING}")
            inner = parse(data, used)
            found += [*_find(inner, used, parse, depth + 1), Embedded(element, kind, inner)]
        elif kind in CODECS:
            found.append(Embedded(element, kind, data))
        elif kind != "EMPTY":
            raise PictureError("a picture embedded in the SVG is damaged or in an unknown format")
    return found


def _pixels(data: bytes, kind: str) -> int:
    with guarded(CODECS[kind]):
        stream = io.BytesIO(data)
        width, height = open_image(png_without_metadata(stream) if kind == "PNG" else stream, kind).size
    return width * height


def _as_png(data: bytes, kind: str, element: Element) -> bytes:
    def render(raster: Raster, pages: int) -> np.ndarray:
        if element.tag == "image" and not {"width", "height"} & element.attrib.keys():
            element.attrib.update(width=str(raster.size[0]), height=str(raster.size[1]))
        return raster.render(window(raster.size, None), EMBEDDED_SIDE).pixels

    pixels = with_raster(io.BytesIO(data), kind, 0, render)
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG", compress_level=1)
    return png.getvalue()
