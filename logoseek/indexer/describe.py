"""A picture in, the bytes to store out: one column of features for each member."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from logoseek.indexer.member import PARTS_VERSION, Member
from logoseek.indexer.part import Part
from logoseek.indexer.parts import split
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Picture

PARTS = f"parts/{PARTS_VERSION}"
"""The column of each part's x, y, width and height in the original's pixels, as float32."""


@dataclass(frozen=True)
class _Boxes:
    column, dtype, width, one_row = PARTS, np.dtype(np.float32), 4, False


BOXES = _Boxes()


def boxes(picture: Picture, parts: Sequence[Part]) -> np.ndarray:
    x, y, width, height = picture.region
    across, down = width / picture.rgb.shape[1], height / picture.rgb.shape[0]
    places = (part.box for part in parts)
    return np.array([(x + a * across, y + b * down, c * across, d * down) for a, b, c, d in places], np.float32)


def seen_by(member: Member, picture: Picture, parts: list[Part]) -> list[Part]:
    return [plain_part(picture.rgb)] if member.whole else parts[:1] if member.first_part else parts


def describe_mark(picture: Picture, members: Iterable[Member]) -> dict[str, bytes]:
    parts = split(picture.rgb)
    columns = {PARTS: boxes(picture, parts).tobytes()}
    for member in members:
        columns[member.column] = member.describe_many(seen_by(member, picture, parts)).tobytes()
    return columns


def describe_heavy(pictures: Sequence[Picture], member: Member) -> list[bytes]:
    groups = [seen_by(member, picture, [] if member.whole else split(picture.rgb)) for picture in pictures]
    rows = member.describe_many([part for group in groups for part in group])
    return [piece.tobytes() for piece in np.split(rows, np.cumsum([len(group) for group in groups])[:-1])]


def describe_new(members: Sequence[Member], task: tuple[Any, int]) -> tuple[bytes, dict[str, bytes], int]:
    """One page of a source as its working picture, its features, and how many pages the source has."""
    source, page = task
    picture = Picture.read(source, page=page)
    return picture.to_bytes(), describe_mark(picture, members), picture.pages


def describe_stored(members: Sequence[Member], task: tuple[bytes, set[str]]) -> dict[str, bytes]:
    """The features that a stored picture lacks, given the columns that it has."""
    png, stored = task
    return describe_mark(Picture.from_bytes(png), [member for member in members if member.column not in stored])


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
