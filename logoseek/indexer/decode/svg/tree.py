"""Parse an SVG, within limits, into a tree that holds plain SVG and nothing that points outside the document."""

from __future__ import annotations

import base64
import binascii
import gzip
import html
import io
import re
import zlib
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits
from logoseek.indexer.decode.sniff import GZIP

SVG_NAMESPACE = "http://www.w3.org/2000/svg"
HTML_NAMESPACE = "http://www.w3.org/1999/xhtml"
DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)""")
FRAGMENT = re.compile(r"#[^/\\]+")
REFERENCE = re.compile(r"""url\(\s*["']?#((?<="#)[^"]+|[^)"'\s]+)""")
OWN_ENTITY = re.compile(r"&(?!#|(?:amp|lt|gt|quot|apos);)")
MAX_ATTRIBUTES = 5 * limits.MAX_SVG_ELEMENTS
MAX_DRAWN = 5 * limits.MAX_SVG_ELEMENTS
IMAGES = ("image", "feImage")
DROPPED = ("xmlns", "requiredFeatures")
"""Browsers ignore `requiredFeatures`, and resvg does not."""


@dataclass
class Allowance:
    """What a document and the documents within it have used of the limits, and what has been left out of them."""

    length: int = 0
    elements: int = 0
    attributes: int = 0
    links: int = 0
    undrawable: dict[Element, str] = field(default_factory=dict)

    def count(self, attributes: int) -> None:
        """Count one more element."""
        self.elements += 1
        self.attributes += attributes
        if self.elements > limits.MAX_SVG_ELEMENTS or self.attributes > MAX_ATTRIBUTES:
            raise PictureError(
                f"the SVG is past the limit of {limits.MAX_SVG_ELEMENTS:,} elements and {MAX_ATTRIBUTES:,} attributes"
            )

    def spend(self, length: int) -> None:
        self.length += length
        limits.check_bytes(self.length, limits.MAX_SVG_BYTES, "the unpacked SVG")


def parse(data: bytes, used: Allowance) -> Element:
    """Tags lose their SVG prefix. An `href` stays only if it is a fragment, or a data: URI on an image."""
    try:
        if data.startswith(GZIP):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_SVG_BYTES + 1 - used.length)
        used.spend(len(data))
        root = _Reader(used).read(_text(data))
    except (expat.ExpatError, EOFError, OSError, zlib.error, UnicodeError, LookupError) as error:
        raise PictureError(f"the SVG is damaged or cut off ({error})") from error
    if root.tag != "svg":
        raise PictureError("the file's root element is not <svg>")
    return root


def payload(uri: str) -> bytes:
    """The content of a data: URI."""
    header, _, body = uri.partition(",")
    data = unquote_to_bytes(body)
    try:
        return base64.b64decode(data + b"==") if header.rstrip().lower().endswith("base64") else data
    except binascii.Error:
        raise PictureError("a picture embedded in the SVG is cut off") from None


def elements_by_id(root: Element) -> dict[str, Element]:
    return {element.attrib["id"]: element for element in reversed(list(root.iter())) if "id" in element.attrib}


def _text(data: bytes) -> str:
    declared = DECLARATION.match(data)
    encoding = declared[1].decode() if declared and b"16" not in declared[1] else "utf-8-sig"
    return data.decode("utf-16" if data[:1] in b"\xff\xfe" else encoding, "replace").strip(" \t\r\n\0")


class _Reader:
    def __init__(self, used: Allowance) -> None:
        self._used = used
        self._builder = TreeBuilder()
        self._open: list[str] = []
        self._known_prefixes = {"", "svg"}
        self._references = 0
        self._longest_entity = 0

    def read(self, text: str) -> Element:
        """Expat fetches no external entity or DTD, since it is given no handler for them."""
        self._references = text.count("&")
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = parser.specified_attributes = True
        parser.UseForeignDTD(True)
        parser.StartElementHandler = self._start
        parser.EndElementHandler = lambda name: self._builder.end(self._open.pop())
        parser.CharacterDataHandler = self._builder.data
        parser.SkippedEntityHandler = lambda name, parameter: self._builder.data(html.unescape(f"&{name};"))
        parser.EntityDeclHandler = self._entity
        parser.Parse(text, True)
        return self._builder.close()

    def _entity(self, name: str, parameter: bool, value: str | None, *source: str | None) -> None:
        """Illustrator declares plain entities. They are charged as if every reference were to the longest."""
        if value and OWN_ENTITY.search(value):
            raise PictureError("the SVG's entities refer to each other, which is past the limit on nesting")
        growth = max(0, len(value or "") - self._longest_entity)
        self._longest_entity += growth
        self._used.spend(growth * self._references)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._used.count(len(attributes))
        if len(self._open) >= limits.MAX_SVG_DEPTH:
            raise PictureError(f"the SVG's elements nest deeper than the limit of {limits.MAX_SVG_DEPTH}")
        kept, target = {}, None
        for key, value in attributes.items():
            if key == "href" or key.endswith(":href"):
                target = attributes.get("href", value).strip()
            elif key == "xml:space" or (":" not in key and key not in DROPPED):
                kept[key] = value
            elif value in (SVG_NAMESPACE, HTML_NAMESPACE):
                self._known_prefixes.add(key.partition(":")[2])
        prefix, _, tag = name.rpartition(":")
        if prefix not in self._known_prefixes or not tag:
            tag = "metadata"
        if target is not None:
            if (tag in IMAGES and target[:5].lower() == "data:") or (tag != "image" and FRAGMENT.fullmatch(target)):
                kept["href"] = target
            elif tag in (*IMAGES, "use"):
                self._used.links += 1
        self._open.append(tag)
        self._builder.start(tag, kept)


def check_repeats(root: Element) -> None:
    """Count elements as often as they are drawn, through <use>, masks and the like, and drop dangling references."""
    by_id = elements_by_id(root)
    drawn: dict[Element, int] = {}

    def count(element: Element, depth: int) -> int:
        if element in drawn:
            return drawn[element]
        if depth > 2 * limits.MAX_SVG_DEPTH:
            raise PictureError(f"the SVG's references nest deeper than the limit of {2 * limits.MAX_SVG_DEPTH}")
        drawn[element] = total = 1
        names = [name for value in element.attrib.values() if "url(" in value for name in REFERENCE.findall(value)]
        if (target := element.get("href", "")).startswith("#"):
            names.append(target[1:])
            if target[1:] not in by_id:
                # resvg would take an feImage's dangling fragment for a file name.
                del element.attrib["href"]
        if names and any(name not in by_id for name in REFERENCE.findall(element.get("filter", ""))):
            # resvg would leave the element out, where a browser leaves out the filter.
            del element.attrib["filter"]
        for inner in (*element, *(by_id[name] for name in names if name in by_id)):
            total += count(inner, depth + 1)
        if total > MAX_DRAWN:
            raise PictureError(f"the SVG repeats its elements past the limit of {MAX_DRAWN:,}")
        drawn[element] = total
        return total

    count(root, 0)
