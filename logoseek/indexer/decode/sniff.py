"""Tell a file's format from its first bytes."""

from __future__ import annotations

import codecs
import re
import zlib

from logoseek.errors import PictureError

HEAD_BYTES = 64 << 10
PDF_HEADER_WITHIN = 1024

SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "ICO": rb"\0\0\x01\0[^\0]\0....[\0\x01]\0",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "AVIF": rb"....ftyp(?:....){0,10}?avi[fs]",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)",
    "PPM": rb"P[1-6]\s+(?:#|\d+\s+\d)",
    "DEEP_PSD": rb"8BPS\0\x01.{16}\0[\x10\x20]",
    "PSD": rb"8BPS\0\x01",
    "EPS": rb"%!PS|\xc5\xd0\xd3\xc6",
    "JXL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "PSB": rb"8BPS\0\x02",
    # What is left of a signature after a transfer as text, a cut, or a stray or changed byte.
    "DAMAGED_PNG": rb".{0,8}(?:\x89PN|PNG[\r\n]+\x1a|\xbdPNG)|.{4,24}\0\0[\r\n]{1,2}IHDR",
    "DAMAGED_JPEG": rb".{2,24}(?:JFIF|Exif)\0|\xff\xd8",
    "DAMAGED_GIF": rb".{0,4}GIF8[79]a|GIF8",
    "DAMAGED_WebP": rb".{4,24}WEBPVP8",
    "DAMAGED_TIFF": rb".{1,4}(?:II\*\0|MM\0\*)",
    "DAMAGED_BMP": rb"BM....\0\0\0\0",
    "DAMAGED_Photoshop": rb"8BPS",
}
SIGNATURE = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), v) for k, v in SIGNATURES.items()), re.DOTALL)
GZIP = b"\x1f\x8b"
MARKUP = re.compile(rb"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!ENTITY[^>]*|<(?:[\w.-]+:)?([A-Za-z][\w.-]*)", re.DOTALL)
WEB_PAGE_TAGS = {b"html", b"head", b"body", b"meta", b"title", b"script", b"div", b"h1", b"p"}

REFUSALS = {
    "EMPTY": "the file is empty",
    "HTML": "the file is a web page, not a picture",
    "EPS": "PostScript (EPS, or Illustrator without PDF compatibility) is not read: save it as PDF or SVG",
    "JXL": "JPEG XL is not read: save it as PNG",
    "DEEP_PSD": "Photoshop files of 16 or 32 bits a channel are not read: save it with 8, or as PNG",
    "PSB": "Photoshop's large document format is not read: save it as PSD or PNG",
    **{kind: f"the {kind[8:]} file is damaged or cut off at its start" for kind in SIGNATURES if "DAMAGED" in kind},
    "LFS": "the file is a Git LFS pointer, not the picture itself",
    "UNKNOWN": "the file is damaged, or is not a picture in a format that logoseek reads",
}
NOT_PICTURES = {"EMPTY", "HTML", "LFS", "UNKNOWN"}
PAGED = {"TIFF", "PDF"}
EXTENSIONS = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".ico"),
    *(".jp2", ".j2k", ".jpf", ".jpx", ".avif", ".heic", ".heif", ".pbm", ".pgm", ".ppm", ".pnm", ".psd"),
    *(".svg", ".svgz", ".pdf", ".ai", ".eps", ".jxl", ".cdr", ".emf", ".wmf", ".icns", ".tga", ".pcx", ".xcf"),
}


def sniff(head: bytes) -> str:
    """A key of SIGNATURES or of REFUSALS, or SVG or PDF."""
    if not head:
        return "EMPTY"
    if match := SIGNATURE.match(head):
        return str(match.lastgroup)
    if head.startswith(GZIP):
        try:
            return "SVG" if _first_tag(zlib.decompressobj(31).decompress(head, HEAD_BYTES)) == b"svg" else "UNKNOWN"
        except zlib.error:
            return "UNKNOWN"
    if (tag := _first_tag(head)) == b"svg":
        return "SVG"
    if tag in WEB_PAGE_TAGS:
        return "HTML"
    if re.search(rb"(?:\A|[\s\xbf])%PDF-\d", head[:PDF_HEADER_WITHIN]):
        return "PDF"
    return "LFS" if head.startswith(b"version https://git-lfs") else "UNKNOWN"


def readable(head: bytes) -> str:
    """The format, provided that logoseek reads it."""
    kind = sniff(head)
    if kind in REFUSALS:
        raise PictureError(REFUSALS[kind])
    return kind


def _first_tag(head: bytes) -> bytes | None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.decode("utf-16", "ignore").encode()
    if not head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        return None
    return next((match[1].lower() for match in MARKUP.finditer(head) if match[1]), None)
