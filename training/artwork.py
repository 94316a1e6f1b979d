"""Invented marks: icons, words, badges and lockups, each of which can be drawn again in other ways. All are RGBA."""

from __future__ import annotations

import colorsys
import string
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from training import sources
from training.sources import IN_COLOUR, Icon

SIDE = 200
ALPHABETS = {
    "latin": ("bcdfghjklmnprstvwxzlnrst", "aeiouaeioy"),
    "cyrillic": ("бвгджзклмнпрстфхцш", "аеиоуя"),
    "thai": ("กขคงจชดตทนบปพมยรลวส", "าเแโไอ"),
}
COMMON_WORDS = ("Air", "Airways", "Bank", "Group", "Express", "Systems", "International", "Labs", "Foods", "Cargo")
KINDS = {"icon": 0.55, "badge": 0.1, "word": 0.11, "lockup": 0.24}


def colour(rng: Generator) -> tuple[int, ...]:
    if rng.random() < 0.2:
        return (int(rng.integers(0, 110)),) * 3
    shade = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.55, 1), rng.uniform(0.35, 1))
    return tuple(int(255 * channel) for channel in shade)


def scaled(image: np.ndarray, factor: float, down: float | None = None) -> np.ndarray:
    size = (max(4, round(image.shape[1] * factor)), max(4, round(image.shape[0] * (down or factor))))
    return np.array(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))


def painted(image: np.ndarray, rng: Generator) -> np.ndarray:
    """The same silhouette in one colour, a gradient, or a colour for each piece."""
    out, style = image.copy(), rng.random()
    first, second = np.array(colour(rng)), np.array(colour(rng))
    if style < 0.55:
        out[..., :3] = first
    elif style < 0.7:
        out[..., :3] = first + (second - first) * np.linspace(0, 1, out.shape[1])[:, None]
    else:
        count, labels = cv2.connectedComponents((image[..., 3] > 0).astype(np.uint8))
        out[..., :3] = np.array([first, second, colour(rng)])[rng.integers(0, 3, count)][labels]
    return out


def layered(*layers: tuple[np.ndarray, float, float]) -> np.ndarray:
    """Pictures, each with its left and top, laid over each other."""
    left, top = min(x for _, x, _ in layers), min(y for _, _, y in layers)
    width = int(max(x + image.shape[1] for image, x, _ in layers) - left) + 1
    height = int(max(y + image.shape[0] for image, _, y in layers) - top) + 1
    canvas = Image.new("RGBA", (width, height))
    for image, x, y in layers:
        canvas.alpha_composite(Image.fromarray(image), (int(x - left), int(y - top)))
    return np.array(canvas)


@cache
def _font(path: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, 64, layout_engine=ImageFont.Layout.BASIC)


def word(folder: Path, rng: Generator, common: float = 0.3) -> np.ndarray:
    choices = sources.fonts(folder)
    script = rng.choice(list(ALPHABETS), p=(0.9, 0.06, 0.04))
    font = _font(rng.choice([path for path in choices if f"-{script}-" in path.name]))
    length, start = rng.integers(2, 10), rng.integers(2)
    text = "".join(rng.choice(list(ALPHABETS[script][(n + start + (rng.random() < 0.15)) % 2])) for n in range(length))
    if script == "latin" and rng.random() < common:
        text = " ".join(rng.permutation([text, rng.choice(COMMON_WORDS)]))
    text = (str.upper, str.title, str.lower)[rng.choice(3, p=(0.45, 0.35, 0.2))](text)
    return lettering(text, font, colour(rng))


def latin_font(folder: Path, rng: Generator) -> ImageFont.FreeTypeFont:
    return _font(rng.choice([path for path in sources.fonts(folder) if "-latin-" in path.name]))


def lettering(text: str, font: ImageFont.FreeTypeFont, paint: tuple[int, ...]) -> np.ndarray:
    left, top, right, bottom = font.getbbox(text)
    image = Image.new("RGBA", (right - left + 1, bottom - top + 1), (*paint, 0))
    ImageDraw.Draw(image).text((-left, -top), text, font=font, fill=(*paint, 255))
    return np.array(image)


def initial(folder: Path, rng: Generator) -> np.ndarray:
    """One letter, or a plain shape. Real registers are full of both, and they match a piece of almost anything."""
    image = Image.new("RGBA", (SIDE, SIDE))
    draw, paint = ImageDraw.Draw(image), (0, 0, 0) if rng.random() < 0.6 else colour(rng)
    if rng.random() < 0.8:
        font = latin_font(folder, rng)
        letter = rng.choice(list(string.ascii_uppercase * 2 + string.ascii_lowercase))
        draw.text((SIDE / 2, SIDE / 2), letter, paint, font.font_variant(size=150), anchor="mm")
    else:
        style = {"fill": paint} if rng.random() < 0.6 else {"outline": paint, "width": int(rng.integers(8, 45))}
        corners, turn = int(rng.choice([3, 4, 4, 6, 60, 60])), int(rng.choice([0, 0, 45, 90]))
        draw.regular_polygon((SIDE / 2, SIDE / 2, SIDE * 0.48), corners, turn, **style)
    return np.array(image)


def badge(image: np.ndarray, rng: Generator, plain: bool) -> np.ndarray:
    """The picture on a disc, tile or polygon, or in a ring or frame."""
    canvas = Image.new("RGBA", (2 * SIDE, 2 * SIDE))
    draw, shape, ring = ImageDraw.Draw(canvas), rng.random(), rng.random() < 0.25
    paint = (0, 0, 0) if rng.random() < 0.4 else colour(rng)
    style = {"outline": paint, "width": int(rng.integers(6, 36))} if ring else {"fill": paint}
    if shape < 0.45:
        draw.ellipse((0, 0, 2 * SIDE - 1, 2 * SIDE - 1), **style)
    elif shape < 0.9:
        draw.rounded_rectangle((0, 0, 2 * SIDE - 1, 2 * SIDE - 1), int(rng.integers(0, SIDE // 2)), **style)
    else:
        draw.regular_polygon((SIDE, SIDE, SIDE), 6, rotation=30, **style)
    image = scaled(image, rng.uniform(0.5, 0.7) * SIDE / max(image.shape))
    if plain and not ring:
        image[..., :3] = 255
    return layered(
        (np.array(canvas.reduce(2)), 0, 0), (image, (SIDE - image.shape[1]) / 2, (SIDE - image.shape[0]) / 2)
    )


def lockup(
    emblem: np.ndarray, name: np.ndarray, tagline: np.ndarray | None, style: Generator, jitter: Generator | None = None
) -> np.ndarray:
    """Lettering beside or under an emblem. The same `style` with some `jitter` gives another site's version."""
    place, size, gap, drop = (
        style.random(),
        style.uniform(0.35, 0.85),
        style.uniform(-0.12, 0.35),
        style.uniform(0.3, 1),
    )
    if jitter:
        size, gap = size * jitter.uniform(0.85, 1.18), gap + jitter.uniform(-0.08, 0.08)
        place = jitter.random() if jitter.random() < 0.15 else place
    height, width = emblem.shape[:2]
    name = scaled(name, size * height / name.shape[0] * (0.5 if place > 0.82 else 1))
    if tagline is not None:
        tagline = scaled(tagline, min(name.shape[1] / tagline.shape[1], 0.5 * name.shape[0] / tagline.shape[0]))
        name = layered((name, 0, 0), (tagline, (name.shape[1] - tagline.shape[1]) * place, 1.15 * name.shape[0]))
    if place > 0.82:
        return layered((emblem, 0, 0), (name, (width - name.shape[1]) / 2, height * (1.04 + abs(gap) / 2)))
    x = width + gap * height if place < 0.6 else -name.shape[1] - gap * height
    return layered((emblem, 0, 0), (name, x, (height - name.shape[0]) * drop))


@dataclass(frozen=True)
class Design:
    """One invented mark."""

    kind: str
    icon: Icon
    emblem: np.ndarray
    name: np.ndarray
    tagline: np.ndarray | None
    seed: int

    @classmethod
    def numbered(cls, folder: Path, number: int) -> Design | None:
        rng = np.random.default_rng([1, number])
        icon = sources.icons(folder)[number]
        emblem = icon.render(SIDE)
        if emblem is None:
            return None
        kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
        if icon in sources.brands(folder):
            return cls("icon", icon, emblem, word(folder, rng), None, number)
        plain = icon.collection not in IN_COLOUR
        if plain and (kind == "lockup" or rng.random() < 0.25):
            emblem = painted(emblem, rng)
        if rng.random() < (0.5 if kind == "lockup" else 0.1):
            emblem = scaled(emblem, 1, rng.uniform(0.5, 1))
        name = word(folder, rng)
        if kind == "badge":
            lettered = rng.random() < 0.4
            emblem = badge(
                name[:, : int(name.shape[0] * rng.uniform(1, 3))] if lettered else emblem, rng, plain or lettered
            )
        return cls(kind, icon, emblem, name, word(folder, rng, 0.7) if rng.random() < 0.35 else None, number)

    def drawn(self, jitter: Generator | None = None) -> np.ndarray:
        if self.kind == "word":
            return self.name
        if self.kind == "lockup":
            tagline = None if jitter and jitter.random() < 0.25 else self.tagline
            return lockup(scaled(self.emblem, 0.5), self.name, tagline, np.random.default_rng([2, self.seed]), jitter)
        return self.emblem
