"""The `lettering` member: the lines of text that a mark's picture shows. It needs the `learned` extra.

A row holds, for each line, a byte each for its length, its height and the reader's confidence, and then its UTF-8.
The top bit of the length marks a line of the second reading, and a length of zero ends the row.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logoseek.indexer.member import Member, Pairs
from logoseek.indexer.part import Part
from logoseek.indexer.reader import Line, letters_in, read

WIDTH = 160
LINE_HEAD, LONGEST_LINE, SECOND = 3, 80, 0x80
TALLEST = 1.5
LEGIBLE, LEGIBLE_ALONE = 0.6, 0.9
"""The confidence from which a line is shown to people. Any ring reads as an O, so a lone character needs more."""


@dataclass(frozen=True, kw_only=True)
class Lettering(Member):
    name: ClassVar[str] = "lettering"
    threaded: ClassVar[bool] = True

    whole: bool = True

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8)

    @property
    def width(self) -> int:
        return WIDTH

    def describe(self, part: Part) -> np.ndarray:
        return row_of(*read(part.rgb))

    def distances(self, pairs: Pairs) -> np.ndarray:
        """By spelling alone, and 1 where either has no lettering. `query.wording` compares as an examiner would."""
        from rapidfuzz.distance import Indel

        queries, marks = pairs.queries[pairs.query_rows], pairs.marks[pairs.mark_rows]
        texts = zip(map(text_of, queries), map(text_of, marks), strict=True)
        distances = [Indel.normalized_distance(a.casefold(), b.casefold()) if a and b else 1 for a, b in texts]
        return np.array(distances, np.float32)


def row_of(lines: Sequence[Line], second: Sequence[Line] = ()) -> np.ndarray:
    """(WIDTH,) uint8. A second reading is kept if it differs, and as far as there is room."""
    packed = _packed(lines, WIDTH, 0)
    if [line.text for line in second] != [line.text for line in lines]:
        packed += _packed(second, WIDTH - len(packed), SECOND)
    return np.frombuffer(bytearray(packed.ljust(WIDTH, b"\0")), np.uint8)


def _packed(lines: Sequence[Line], room: int, flag: int) -> bytes:
    """Where there is no room for all the lines, the smallest are cut or left out."""
    texts = {}
    for place in sorted(range(len(lines)), key=lambda place: -lines[place].height):
        cut = lines[place].text.encode(errors="ignore")[: max(0, min(LONGEST_LINE, room - LINE_HEAD))]
        if text := cut.decode(errors="ignore").encode():
            texts[place] = text
            room -= LINE_HEAD + len(text)
    return b"".join(
        bytes((len(text) | flag, _byte(lines[place].height / TALLEST), _byte(lines[place].confidence))) + text
        for place, text in sorted(texts.items())
    )


def readings_of(row: np.ndarray) -> tuple[list[Line], list[Line]]:
    """The better reading, and the reader's second guess, which is mostly empty."""
    packed, at = row.tobytes(), 0
    readings: tuple[list[Line], list[Line]] = ([], [])
    while at + LINE_HEAD < len(packed) and packed[at]:
        (second, length), height, confidence = divmod(packed[at], SECOND), packed[at + 1], packed[at + 2]
        at += LINE_HEAD + length
        text = packed[at - length : at].decode(errors="ignore")
        readings[second].append(Line(text, height * TALLEST / 255, confidence / 255))
    return readings


def lines_of(row: np.ndarray) -> list[Line]:
    """Every line of the better reading, however unsure, in reading order."""
    return readings_of(row)[0]


def text_of(row: np.ndarray) -> str:
    """The lettering on one line, without what the reader only guessed at."""
    return " ".join(line.text for line in lines_of(row) if _is_legible(line))


def _is_legible(line: Line) -> bool:
    return line.confidence >= (LEGIBLE if letters_in(line.text) > 1 else LEGIBLE_ALONE)


def _byte(share: float) -> int:
    return max(1, min(255, round(255 * share)))
