"""A picture in, the bytes to store out: one column of features for each member."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol

import cv2
import numpy as np

from logoseek.indexer.member import PARTS_VERSION, Member
from logoseek.indexer.part import Part
from logoseek.indexer.parts import split
from logoseek.indexer.picture import Picture
from logoseek.indexer.scene import plain_part

PARTS = f"parts/{PARTS_VERSION}"
"""The column of each part's x, y, width and height in the original's pixels, as float32."""


class Column(Protocol):
    """The name and form of stored features. Every member is one."""

    @property
    def column(self) -> str: ...

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def width(self) -> int: ...


def boxes(picture: Picture, parts: Sequence[Part]) -> np.ndarray:
    x, y, width, height = picture.region
    across, down = width / picture.rgb.shape[1], height / picture.rgb.shape[0]
    places = (part.box for part in parts)
    return np.array([(x + a * across, y + b * down, c * across, d * down) for a, b, c, d in places], np.float32)


def describe_mark(picture: Picture, members: Iterable[Member]) -> dict[str, bytes]:
    parts = split(picture.rgb)
    columns = {PARTS: boxes(picture, parts).tobytes()}
    for member in members:
        columns[member.column] = member.describe_many([plain_part(picture.rgb)] if member.whole else parts).tobytes()
    return columns


def describe_heavy(pictures: Sequence[Picture], member: Member) -> list[bytes]:
    groups = [[plain_part(picture.rgb)] if member.whole else split(picture.rgb) for picture in pictures]
    rows = member.describe_many([part for group in groups for part in group])
    return [piece.tobytes() for piece in np.split(rows, np.cumsum([len(group) for group in groups])[:-1])]


def table(member: Column, blobs: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Every mark's rows in one table, and where each mark's rows start; the last start is the end."""
    starts = np.zeros(len(blobs) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, blobs), np.int64, len(blobs)), out=starts[1:])
    rows = np.frombuffer(b"".join(blobs), member.dtype).reshape(-1, member.width)
    return rows, starts // (member.width * member.dtype.itemsize)


def specimens() -> list[Picture]:
    """Two pictures that between them reach every describing kernel."""
    lockup = np.zeros((60, 200, 4), np.uint8)
    cv2.circle(lockup, (30, 30), 26, (220, 0, 0, 255), cv2.FILLED)
    cv2.putText(lockup, "logo", (70, 45), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (0, 0, 160, 255), 5)
    badge = np.full((90, 90, 3), 255, np.uint8)
    cv2.circle(badge, (45, 45), 40, (0, 0, 0), cv2.FILLED)
    cv2.rectangle(badge, (30, 30), (60, 55), (255, 255, 255), cv2.FILLED)
    return [Picture.read(lockup), Picture.read(badge)]


def warm(members: Iterable[Member]) -> None:
    """Compile the kernels here, so that each worker finds them on disk instead of compiling them again."""
    light = [member for member in members if not member.heavy]
    for picture in specimens():
        picture.to_bytes()
        describe_mark(picture, light)
