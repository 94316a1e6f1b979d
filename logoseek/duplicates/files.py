"""What is known of the files behind a group's marks, and which of them is the best to keep."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from logoseek.indexer.decode import sniff
from logoseek.indexer.decode.files import head_of
from logoseek.indexer.picture import Picture
from logoseek.ingest import walk
from logoseek.store.marks import Mark

VECTOR_FORMATS, LOSSY_FORMATS = {"SVG", "PDF"}, {"JPEG", "AVIF", "HEIF"}
WRAPPED_BITMAP = re.compile(rb"<(?:\w+:)?image\b|/Subtype\s*/Image")
LOSSY_WEBP = re.compile(rb"RIFF....WEBP(?!VP8L)(?:.*?VP8 )", re.DOTALL)
SAME_SIZE = 0.9
"""Artwork whose side is this share of the largest counts as no smaller."""
COLOURFUL, COLOURED_SHARE = 40, 0.01


@dataclass(frozen=True)
class File:
    id: str
    path: str | None
    """None for a mark that was not added from a file."""
    missing: bool
    """Whether the path can no longer be read here."""
    format: str | None
    width: int
    height: int
    bytes: int | None
    vector: bool
    lossy: bool
    colour: bool
    artwork: int
    """The mean side of the mark itself in pixels, without its margins."""
    identical_to: str | None = None
    """The id of an earlier file of the group that is the same byte for byte."""


RULES: Sequence[tuple[str, Callable[[File, Sequence[File]], bool]]] = (
    ("its file is there", lambda file, _: file.path is not None and not file.missing),
    ("vector", lambda file, _: file.vector),
    ("largest", lambda file, rest: file.vector or file.artwork >= SAME_SIZE * max(each.artwork for each in rest)),
    ("in colour", lambda file, _: file.colour),
    ("lossless", lambda file, _: not file.lossy),
    ("most pixels", lambda file, rest: file.vector or file.artwork == max(each.artwork for each in rest)),
    ("least compressed", lambda file, rest: not file.lossy or file.bytes == max(each.bytes or 0 for each in rest)),
)
"""Each in turn keeps the files that meet it, if any do."""


def choose(files: Sequence[File]) -> tuple[str, str]:
    """The id of the file to keep, and the rules that decided it."""
    reasons = []
    for reason, meets in RULES:
        if 0 < len(kept := [file for file in files if meets(file, files)]) < len(files):
            files = kept
            reasons.append(reason)
    return files[0].id, ", ".join(reasons + ["first of equals"] * (len(files) > 1))


def files_of(marks: Sequence[Mark]) -> list[File]:
    files, firsts = [], dict[str, str]()
    for mark in marks:
        file, digest = _file(mark)
        first = firsts.setdefault(digest, mark.id) if digest else mark.id
        files.append(file if first == mark.id else replace(file, identical_to=first))
    return files


def _file(mark: Mark) -> tuple[File, str | None]:
    """With a digest of the file as it is now, and of the mark's page in it."""
    picture, origin = Picture.from_bytes(mark.picture), mark.origin or {}
    path = origin["path"] if isinstance(origin.get("path"), str) else None
    head, size, digest = head_of(Path(path)) if path else b"", None, None
    if path and head:
        with suppress(OSError):
            found = walk.File.of(path, path, path, os.stat(path))  # noqa: PTH116
            size, digest = found.stamp[0], found.digest and f"{found.digest} {origin.get('page', 0)}"
    format = sniff.sniff(head) if head else Path(path or "").suffix[1:].upper().replace("JPG", "JPEG") or None
    return File(
        mark.id,
        path,
        bool(path) and not head,
        format,
        *picture.size,
        bytes=size,
        vector=format in VECTOR_FORMATS and not WRAPPED_BITMAP.search(head),
        lossy=format in LOSSY_FORMATS or bool(LOSSY_WEBP.match(head)),
        colour=bool(np.mean(np.ptp(picture.rgb, axis=2) > COLOURFUL) > COLOURED_SHARE),
        artwork=round((picture.region[2] * picture.region[3]) ** 0.5),
    ), digest
