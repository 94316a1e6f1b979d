"""Invented marks that have much in common: siblings that differ in a numeral, and strangers that share a frame."""

from __future__ import annotations

import string
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL.ImageFont import FreeTypeFont

from training import sources, wear
from training.artwork import SIDE, badge, colour, latin_font, layered, lettering, lockup, painted, scaled, word

SUFFIXES = (
    [*"123456789"],
    [*"123456789"],
    [*"356890"],
    ["10", "11", "12", "15", "16", "18", "24"],
    ["", "HD", "+", "2", "4K"],
)
WHITE = (255, 255, 255)
EMBLEMS_EACH = 5


def emblems_of(folder: Path, family: int, rng: Generator) -> Iterator[np.ndarray]:
    """Icons that no other mark of the judges' gallery has, since a shared one would be a true match."""
    for icon in sources.shares(folder)[0][EMBLEMS_EACH * family : sources.LAYOUT_ICONS]:
        if (drawn := icon.render(SIDE)) is not None:
            yield drawn if icon.collection in sources.IN_COLOUR else painted(drawn, rng)


def _in_white(rgba: np.ndarray) -> np.ndarray:
    return np.dstack([np.full_like(rgba[..., :3], 255), rgba[..., 3]])


def _on_tile(rgba: np.ndarray, paint: tuple[int, ...], margin: int) -> np.ndarray:
    rgb = wear.over(cv2.copyMakeBorder(rgba, *[margin] * 4, cv2.BORDER_CONSTANT), paint)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)


def siblings(folder: Path, emblems: Iterator[np.ndarray], rng: Generator, count: int) -> list[np.ndarray]:
    """One name, and perhaps an emblem, with a different numeral or suffix each."""
    name, font, paint = word(folder, rng, 0.4), latin_font(folder, rng), colour(rng)
    emblem, seed = scaled(next(emblems), 0.5) if rng.random() < 0.5 else None, rng.integers(1 << 30)
    size, holder, recoloured, below = rng.uniform(0.6, 1.6), rng.random(), rng.random() < 0.3, rng.random() < 0.2
    pale, tile = rng.random() < 0.3, colour(rng) if rng.random() < 0.12 else None
    name, marks = _in_white(name) if pale or tile else name, []
    for text in rng.choice(SUFFIXES[rng.integers(len(SUFFIXES))], count, replace=False):
        own, drawn = colour(rng) if recoloured else paint, name
        if text:
            suffix = lettering(text, font, WHITE if holder < 0.45 or tile else own)
            if holder < 0.25:
                suffix = _on_tile(suffix, own, 12)
            elif holder < 0.45:
                suffix = badge(suffix, np.random.default_rng(seed), True)
            suffix = scaled(suffix, min(size * len(name), 75) / max(len(suffix), 40))
            place = (0, 1.15 * len(name)) if below else (name.shape[1] + 12, (len(name) - len(suffix)) / 2)
            drawn = layered((name, 0, 0), (suffix, *place))
        drawn = drawn if emblem is None else lockup(emblem, drawn, None, np.random.default_rng(seed))
        marks.append(drawn if tile is None else _on_tile(drawn, tuple(c // 2 for c in tile), 20))
    return marks


def _frame(rng: Generator) -> np.ndarray:
    """A shield, roundel or tile, with rims and at times a divided field."""
    turn, shape, canvas = np.linspace(0, 2 * np.pi, 240), rng.random(), np.zeros((2 * SIDE, 2 * SIDE, 4), np.uint8)
    if shape < 0.45:
        waist, tip, width = rng.uniform(0, 0.8), rng.uniform(0.75, 1), rng.uniform(0.75, 0.95)
        side = np.array(
            [
                (0, -rng.uniform(0.85, 1)),
                (width, -0.9),
                (width * tip, waist),
                (width * 0.55, 0.5 * waist + 0.45),
                (0, 1),
            ]
        )
        outline = np.vstack([side, side[::-1] * (-1, 1)])
    else:
        power = 1 if shape < 0.8 else rng.uniform(0.15, 0.6)
        outline = np.column_stack([np.sign(f(turn)) * np.abs(f(turn)) ** power for f in (np.cos, np.sin)])
    paints, reach = (colour(rng), WHITE if rng.random() < 0.7 else colour(rng)), 1.0
    for rim in range(int(rng.choice([1, 2, 3, 3, 5]))):
        points = ((1 + outline * reach) * (SIDE - 1)).astype(np.int32)
        cv2.fillPoly(canvas, [points], (*paints[rim % 2], 255), cv2.LINE_AA)
        reach -= rng.uniform(0.025, 0.09)
    if rng.random() < 0.3:
        canvas[:, SIDE:, :3] = canvas[:, SIDE:, :3] * 0.8
    return scaled(canvas, 0.6)


def _centred(image: np.ndarray, side: int, width: float, height: float, at: float) -> tuple[np.ndarray, float, float]:
    image = scaled(image, side * min(width / image.shape[1], height / image.shape[0]))
    return image, (side - image.shape[1]) / 2, side * at - len(image) / 2


def _on(frame: np.ndarray, emblem: np.ndarray) -> np.ndarray:
    """In white, if it is of one colour and the frame's field is dark."""
    dark, plain = (
        frame[len(frame) // 2, len(frame) // 3, :3].mean() < 170,
        emblem[..., :3][emblem[..., 3] > 100].std(0).max() < 25,
    )
    return _in_white(emblem) if dark and plain else emblem


def _name(font: FreeTypeFont, rng: Generator) -> np.ndarray:
    return lettering("".join(rng.choice([*string.ascii_uppercase], rng.integers(3, 8))), font, (20, 20, 60))


def _crest(frame: np.ndarray, emblem: np.ndarray, name: np.ndarray, size: float, above: bool = True) -> np.ndarray:
    places = ((0.6, 0.16, 0.24), (size, size, 0.57)) if above else ((0.5, 0.13, 0.78), (size, size, 0.42))
    return layered(
        (frame, 0, 0), *(_centred(_on(frame, x), len(frame), *at) for x, at in zip((name, emblem), places, strict=True))
    )


def framed(folder: Path, emblems: Iterator[np.ndarray], rng: Generator, count: int) -> list[np.ndarray]:
    """Unrelated emblems, names or letters in one frame. With both an emblem and a name, each is a crest."""
    frame, font, content, size, marks = _frame(rng), latin_font(folder, rng), rng.random(), rng.uniform(0.4, 0.7), []
    caption = latin_font(folder, rng) if rng.random() < 0.25 else None
    for letter in rng.choice([*string.ascii_uppercase[:8], *"KMRSTW345"], count, replace=False):
        if content > 0.65:
            marks.append(_crest(frame, next(emblems), _name(font, rng), 0.45))
            continue
        inner = (
            lettering(letter, font, (20, 20, 60))
            if content < 0.35
            else _name(font, rng)
            if content < 0.5
            else next(emblems)
        )
        mark = layered((frame, 0, 0), _centred(_on(frame, inner), len(frame), size + 0.1, size, 0.48))
        marks.append(
            layered((mark, 0, 0), _centred(_name(caption, rng), len(frame), 0.7, 0.16, -0.11)) if caption else mark
        )
    return marks


def sharing(folder: Path, emblems: Iterator[np.ndarray], rng: Generator) -> list[np.ndarray]:
    """Two marks with an element in common that no clean cut separates, and perhaps that element alone."""
    if rng.random() < 0.55:
        emblem, frames = next(emblems), [_frame(rng), _frame(rng)]
        frames[1][..., :3] = (
            frames[1][..., :3] if rng.random() < 0.5 else frames[0][len(frames[0]) // 2, len(frames[0]) // 3, :3]
        )
        marks = [
            _crest(frame, emblem, _name(latin_font(folder, rng), rng), rng.uniform(0.42, 0.66), rng.random() < 0.5)
            for frame in frames
        ]
        lifted = cv2.copyMakeBorder(_on(frames[0], emblem), *[int(rng.integers(2, 14))] * 4, cv2.BORDER_CONSTANT)
        return [*marks, wear.over(lifted, frames[0][len(frames[0]) // 2, len(frames[0]) // 3, :3])]
    name, marks = word(folder, rng, 0), []
    if rng.random() < 0.6:
        emblem = scaled(next(emblems), rng.uniform(0.2, 0.4))
        name = layered((name, 0, 0), (emblem, rng.uniform(0.2, 0.6) * name.shape[1], -0.85 * len(emblem)))
    for _ in range(2):
        line = word(folder, rng, 0.6)
        line = scaled(line, min(rng.uniform(0.6, 1.3) * name.shape[1] / line.shape[1], 0.8))
        mark = layered(
            (name, 0, 0),
            (line, (name.shape[1] - line.shape[1]) * rng.uniform(0.3, 0.7), len(name) * rng.uniform(0.85, 1.08)),
        )
        marks.append(scaled(_in_white(mark) if rng.random() < 0.25 else painted(mark, rng), 2))
    return marks
