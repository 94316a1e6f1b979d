"""The pictures that an SVG carries in data: URIs. resvg sees only copies that logoseek has read and rewritten."""

from __future__ import annotations

import base64
import binascii
import io
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes
from xml.etree.ElementTree import Element, tostring

from PIL import Image

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits
from logoseek.indexer.decode.pillow import CODECS, guarded, open_image
from logoseek.indexer.decode.raster import opened
from logoseek.indexer.decode.sniff import HEAD_BYTES, sniff
from logoseek.indexer.decode.svg_tree import IMAGES, SVG_NAMESPACE, Allowance, parse
from logoseek.indexer.decode.view import window

EMBEDDED_SIDE = 2048


@dataclass(frozen=True)
class Embedded:
    element: Element
    kind: str
    content: bytes | Element


def rewrite_embedded(root: Element, used: Allowance) -> list[Element]:
    """Rewrite every data: URI under `root`, once all are known to be within limits. Returns the SVGs among them."""
    found = _find(root, used, 1)
    limits.check_total_pixels(sum(_pixels(e.content, e.kind) for e in found if isinstance(e.content, bytes)))
    for each in found:
        if isinstance(each.content, bytes):
            media, data = "png", _as_png(each.content, each.kind, each.element)
        else:
            each.content.set("xmlns", SVG_NAMESPACE)
            media, data = "svg+xml", tostring(each.content)
        each.element.set("href", f"data:image/{media};base64,{base64.b64encode(data).decode()}")
    return [each.content for each in found if isinstance(each.content, Element)]


def _find(root: Element, used: Allowance, depth: int) -> list[Embedded]:
    """Innermost first."""
    found = []
    for element in root.iter():
        if element.tag not in IMAGES or element.get("href", "#").startswith("#"):
            continue
        data = _payload(element.attrib.pop("href"))
        kind = sniff(data[:HEAD_BYTES])
        if kind == "SVG":
            if depth > limits.MAX_SVG_NESTING:
                raise PictureError(f"SVGs lie within SVGs deeper than the limit of {limits.MAX_SVG_NESTING}")
            inner = parse(data, used)
            found += [*_find(inner, used, depth + 1), Embedded(element, kind, inner)]
        elif kind in CODECS:
            found.append(Embedded(element, kind, data))
        elif kind != "EMPTY":
            raise PictureError("a picture embedded in the SVG is damaged or in an unknown format")
    return found


def _payload(uri: str) -> bytes:
    header, _, body = uri.partition(",")
    data = unquote_to_bytes(body)
    try:
        return base64.b64decode(data + b"==") if header.rstrip().lower().endswith("base64") else data
    except binascii.Error:
        raise PictureError("a picture embedded in the SVG is cut off") from None


def _pixels(data: bytes, kind: str) -> int:
    with guarded(CODECS[kind]):
        width, height = open_image(io.BytesIO(data), kind).size
    return width * height


def _as_png(data: bytes, kind: str, element: Element) -> bytes:
    with opened(io.BytesIO(data), kind) as (raster, _):
        pixels = raster.render(window(raster.size, None), EMBEDDED_SIDE).pixels
    if element.tag == "image" and not {"width", "height"} & element.attrib.keys():
        element.attrib.update(width=str(raster.size[0]), height=str(raster.size[1]))
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG", compress_level=1)
    return png.getvalue()
