"""What happens to a mark on its way to becoming a query: damage, scanning and photography."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from training import sources
from training.artwork import colour, layered, painted, scaled, word

WHITE = (255, 255, 255)
Wear = Callable[[np.ndarray, Generator], np.ndarray]


def as_bytes(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).astype(np.uint8)


def over(rgba: np.ndarray, ground: np.ndarray | tuple[int, ...]) -> np.ndarray:
    alpha = rgba[..., 3:] / np.float32(255)
    return as_bytes(rgba[..., :3] * alpha + np.asarray(ground, np.float32) * (1 - alpha))


def on_paper(rgba: np.ndarray, rng: Generator) -> np.ndarray:
    rgb = over(scaled(rgba, rng.uniform(180, 280) / max(rgba.shape)), WHITE)
    return cv2.copyMakeBorder(rgb, *[int(rng.integers(8, 30))] * 4, cv2.BORDER_CONSTANT, value=WHITE)


def field(shape: tuple[int, ...], cells: int, rng: Generator) -> np.ndarray:
    """Smooth noise, with a standard deviation near 1."""
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)


def projected(image: np.ndarray, degrees: float, tilt: float, rng: Generator, fill: tuple[int, ...]) -> np.ndarray:
    height, width = image.shape[:2]
    frame = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    moved = (frame + rng.uniform(-tilt, tilt, (4, 2)) * (width, height)) @ cv2.getRotationMatrix2D((0, 0), degrees, 1)[
        :, :2
    ].T
    moved = np.float32(moved - moved.min(0))
    size = tuple(int(side) + 1 for side in moved.max(0))
    return cv2.warpPerspective(image, cv2.getPerspectiveTransform(frame, moved), size, borderValue=fill)


def bent(image: np.ndarray, strength: float, rng: Generator, fill: tuple[int, ...]) -> np.ndarray:
    y, x = np.indices(image.shape[:2], np.float32)
    cells = int(rng.integers(3, 5))
    x += field(x.shape, cells, rng) * strength * x.shape[1]
    y += field(x.shape, cells, rng) * strength * x.shape[0]
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderValue=fill)


def grain(rgb, rng):
    return as_bytes(rgb + rng.standard_normal((*rgb.shape[:2], rng.choice([1, 3])), np.float32) * rng.uniform(15, 120))


def tiny(rgb, rng):
    factor = rng.uniform(20, 56) / (rgb.shape[0] * rgb.shape[1]) ** 0.5
    return cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def compressed(rgb, rng, quality=(5, 30), size=(0.3, 0.7)):
    factor = max(rng.uniform(*size), 12 / min(rgb.shape[:2]))
    small = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*quality))])[1], 1)


def blurred(rgb, rng):
    if rng.random() < 0.5:
        return cv2.GaussianBlur(rgb, (0, 0), rng.uniform(1.5, 4.5))
    return cv2.blur(rgb, tuple(int(n) for n in rng.permutation([rng.integers(6, 16), 2])))


def covered(rgb, rng):
    height, width = rgb.shape[:2]
    share, aspect = rng.uniform(0.04, 0.22), np.exp(rng.uniform(-0.8, 0.8))
    h, w = int(height * (share / aspect) ** 0.5), int(width * (share * aspect) ** 0.5)
    y, x = int(rng.integers(height - h)), int(rng.integers(width - w))
    paint = ((0, 0, 0), WHITE, colour(rng))[rng.choice(3, p=(0.5, 0.25, 0.25))]
    if rng.random() < 0.7:
        return cv2.rectangle(rgb.copy(), (x, y, w, h), paint, cv2.FILLED)
    return cv2.ellipse(rgb.copy(), ((x + w / 2, y + h / 2), (w * 1.1, h * 1.1), 0), paint, cv2.FILLED)


def scribbled(rgb, rng):
    points = (rng.random((rng.integers(2, 7), 2)) * rgb.shape[1::-1]).astype(np.int32)
    return cv2.polylines(rgb.copy(), [points], False, colour(rng), int(rng.integers(1, 6)), cv2.LINE_AA)


def waved(rgb, rng):
    if rng.random() < 0.4:
        return bent(rgb, rng.uniform(0.015, 0.04), rng, WHITE)
    grid = list(np.indices(rgb.shape[:2], np.float32))
    axis = int(rng.random() < 0.7)
    phase = grid[1 - axis] / rgb.shape[1 - axis] * rng.uniform(3, 7) + rng.uniform(0, 7)
    grid[axis] += np.sin(phase) * rng.uniform(0.02, 0.08) * rgb.shape[axis]
    return cv2.remap(rgb, grid[1], grid[0], cv2.INTER_LINEAR, borderValue=WHITE)


def clipped(rgb, rng):
    x, y, width, height = cv2.boundingRect((rgb.min(2) < 240).astype(np.uint8))
    if min(width, height) < 16:
        return rgb
    cuts = rng.uniform(0, 0.13, 4) if rng.random() < 0.6 else rng.permutation([rng.uniform(0.1, 0.3), 0, 0, 0])
    return rgb[
        y + int(cuts[0] * height) : y + height - int(cuts[1] * height),
        x + int(cuts[2] * width) : x + width - int(cuts[3] * width),
    ]


def tilted(rgb, rng):
    stretch = np.exp(rng.uniform(-0.25, 0.25))
    return projected(
        cv2.resize(rgb, None, fx=stretch, fy=1 / stretch), rng.uniform(-8, 8), rng.uniform(0, 0.14), rng, WHITE
    )


def recoloured(rgb, rng):
    ink = 255 - grey(rgb)[..., None]
    ink /= max(ink.max(), 1)
    light, dark = rng.uniform(170, 255, 3), rng.uniform(0, 130, 3)
    front, back = (light, dark) if rng.random() < 0.7 else (dark, light)
    return as_bytes(ink * front + (1 - ink) * back)


def reweighted(rgb, rng):
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(rng.integers(3, 7)),) * 2)
    if rng.random() < 0.25:
        return 255 - cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, disc)
    return cv2.erode(rgb, disc) if rng.random() < 0.6 else cv2.dilate(rgb, disc[::2, ::2] | 1)


def shaded(rgb, rng):
    light = 1 - rng.uniform(0.1, 0.3) * np.abs(field(rgb.shape, int(rng.integers(2, 4)), rng))
    texture = field(rgb.shape, int(rng.integers(15, 80)), rng) * rng.uniform(0, 14)
    return as_bytes(rgb * light[..., None] * rng.uniform(0.8, 1, 3) + texture[..., None])


def scanned(rgb, rng):
    page = cv2.GaussianBlur(grey(projected(rgb, rng.normal(0, 1.5), 0.005, rng, WHITE)), (0, 0), rng.uniform(0.7, 3))
    page = 255 - (255 - page) * (255 / max(255 - page.min(), 60))
    if rng.random() < 0.4:
        page = cv2.resize(page, None, fx=0.55, fy=0.55, interpolation=cv2.INTER_AREA)
    page += field(page.shape, int(rng.integers(40, 140)), rng) * rng.uniform(5, 45) + field(page.shape, 3, rng) * 12
    black = (page < rng.uniform(50, 205)) ^ (rng.random(page.shape) < rng.choice([0, 0.002, 0.012]))
    return np.dstack([np.where(black, 0, 255).astype(np.uint8)] * 3)


def dotted(rgb, rng):
    y, x = np.indices(rgb.shape[:2]) * np.float32(rng.uniform(0.8, 1.5))
    return np.dstack([np.where(grey(rgb) * 0.8 + 55 < 128 + 110 * np.sin(x) * np.sin(y), 0, 255).astype(np.uint8)] * 3)


DAMAGE: dict[Wear, float] = {
    grain: 2, tiny: 3, compressed: 2, blurred: 1, covered: 3, scribbled: 1, waved: 2, clipped: 2.5, tilted: 2,
    recoloured: 1.5, reweighted: 1, shaded: 1, scanned: 2, dotted: 0.3,
}  # fmt: skip


DEFACING = (covered, scribbled, clipped, reweighted)
"""These change the artwork, and not only its condition."""


def damaged(rgba: np.ndarray, rng: Generator, *, any_pose: bool, defacing: bool | None = None) -> np.ndarray:
    """`defacing` takes only the kinds that do, or only the others."""
    rgb = on_paper(rgba, rng)
    odds = np.array([share * (defacing in (None, wear in DEFACING)) for wear, share in DAMAGE.items()])
    chosen = set(rng.choice(len(DAMAGE), 1 + (rng.random() < 0.2), p=odds / odds.sum()))
    wears = [wear for number, wear in enumerate(DAMAGE) if number in chosen]
    if any_pose and rng.random() < (0.5 if clipped in wears else 0.15):
        wears = [] if clipped not in wears and rng.random() < 0.6 else wears
        rgb = np.ascontiguousarray(rgb[:, ::-1]) if rng.random() < 0.25 else rgb
        rgb = projected(rgb, rng.uniform(-180, 180) * rng.choice([0.02, 0.2, 1]), 0, rng, WHITE)
        if clipped in wears:
            rgb = clipped(rgb, rng)
    for wear in sorted(wears, key=lambda wear: wear in (grain, tiny, compressed, recoloured, shaded)):
        rgb = wear(np.ascontiguousarray(rgb), rng) if min(rgb.shape[:2]) > 24 else rgb
    return np.ascontiguousarray(rgb)


def on_ground(rgba: np.ndarray, rng: Generator) -> np.ndarray:
    """Small, on a plain colour that hides none of it, as a JPEG."""
    rgba = scaled(rgba, min(rng.uniform(110, 240) / max(rgba.shape), 1.2))
    ink = rgba[rgba[..., 3] > 128][::7, :3].astype(int)
    grounds = rng.integers(15, 256, (5, 3))
    ground = max(grounds, key=lambda ground: np.percentile(np.abs(ink - ground).sum(1), 3) if len(ink) else 0)
    rgb = over(cv2.copyMakeBorder(rgba, *[int(rng.integers(6, 20))] * 4, cv2.BORDER_CONSTANT), ground)
    return compressed(rgb, rng, (50, 92), (0.99, 1))


def fragment(rgba: np.ndarray, rng: Generator) -> np.ndarray:
    """A busy window of the mark, enlarged and at times turned."""
    rgb = over(rgba, WHITE)
    rgb = projected(rgb, rng.uniform(-180, 180), 0.03, rng, WHITE) if rng.random() < 0.15 else rgb
    edges = cv2.Canny(rgb, 80, 200)
    shares = (
        rng.uniform(0.38, 0.7, 2)
        if max(edges.shape) < 2 * min(edges.shape)
        else np.where(edges.shape == np.min(edges.shape), 0.99, rng.uniform(0.35, 0.6))
    )
    height, width = np.maximum(edges.shape * shares, 4).astype(int)
    corners = rng.integers(0, np.subtract(edges.shape, (height, width)) + 1, (4, 2))
    y, x = max(corners, key=lambda at: edges[at[0] : at[0] + height, at[1] : at[1] + width].sum())
    return compressed(scaled(rgb[y : y + height, x : x + width], rng.uniform(0.9, 2)), rng, (50, 95), (0.99, 1))


def photographed(rgba: np.ndarray, folder: Path, rng: Generator, palette: Generator, *, turn: float) -> np.ndarray:
    """A tight crop of the mark on some surface. A brand's `palette` gives it its usual colours more often than not."""
    paints, hard = palette if rng.random() < 0.7 else rng, rng.uniform(0.6, 1.6)
    ground = np.array(colour(paints), np.float32)
    rgba = scaled(
        rgba, 170 / (rgba.shape[0] * rgba.shape[1]) ** 0.5 * min(1, 2 * rgba.shape[0] / rgba.shape[1]) ** 0.25
    )
    solid = rgba[rgba[..., 3] > 128][:, :3]
    if len(solid) and solid.std(0).max() < 12 and paints.random() < 0.6:
        rgba[..., :3] = paints.uniform(200, 255, 3)
    else:
        rgba = painted(rgba, paints) if len(solid) and solid.max() < 30 and paints.random() < 0.5 else rgba
        ground = 255 - (255 - ground) * paints.uniform(0, 0.5)
    rgba = cv2.copyMakeBorder(rgba, 20, 20, 20, 20, cv2.BORDER_CONSTANT)
    rgba = projected(
        bent(rgba, rng.uniform(0, 0.025 * hard), rng, (0,) * 4),
        rng.normal(0, turn * hard),
        rng.uniform(0, 0.13 * hard),
        rng,
        (0,) * 4,
    )
    rgba = scaled(rgba, np.exp(rng.normal(0, 0.15)), 1)
    x, y, width, height = cv2.boundingRect(rgba[..., 3].copy())
    surface = np.empty((*rgba.shape[:2], 3), np.float32)
    surface[:] = ground
    surface += (field(surface.shape, int(rng.integers(10, 90)), rng) * rng.exponential(8 * hard))[..., None]
    for _ in range(rng.poisson(1.6 * hard)):
        surface = _cluttered(as_bytes(surface), (x, y, width, height), folder, rng)
    if rng.random() < 0.25:
        shadow = np.roll(rgba, rng.integers(-7, 8, 2), (0, 1))
        shadow[..., :3] = rng.uniform(0, 120)
        surface = over(shadow, surface)
    rgb = over(rgba, surface).astype(np.float32)
    if rng.random() < 0.35:
        relief = cv2.Sobel(cv2.GaussianBlur(rgba[..., 3], (0, 0), 2), cv2.CV_32F, *rng.permutation([0, 1]))
        rgb += (relief * rng.uniform(0.1, 0.4) + field(rgb.shape, 7, rng) * rgba[..., 3] * 0.18)[..., None]
    light = np.exp(field(rgb.shape, int(rng.integers(2, 5)), rng) * rng.uniform(0.03, 0.25))[..., None]
    rgb = rgb * light * rng.uniform(0.5, 1) * rng.uniform(0.85, 1.1, 3) + rng.uniform(0, 40)
    rgb = as_bytes(
        cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 2.2 * hard))
        + rng.standard_normal(rgb.shape, np.float32) * rng.uniform(1, 8)
    )
    left, right, top, bottom = (rng.normal(0.04, 0.055 * hard, 4) * (width, width, height, height)).astype(int)
    crop = rgb[max(0, y - top) : y + height + bottom, max(0, x - left) : x + width + right]
    return compressed(crop if min(crop.shape[:2]) > 8 else rgb, rng, (50, 95), (0.3, 1))


def _cluttered(surface: np.ndarray, box: tuple[int, ...], folder: Path, rng: Generator) -> np.ndarray:
    """Add the edge of an object, some lettering or another picture, at the rim of the mark."""
    x, y, width, height = box
    angle = rng.uniform(0, 2 * np.pi)
    at = np.array([x + width * (0.5 + 0.62 * np.cos(angle)), y + height * (0.5 + 0.62 * np.sin(angle))])
    if rng.random() < 0.55:
        along = 400 * np.array([-np.sin(angle + rng.normal(0, 0.3)), np.cos(angle)])
        ends = (tuple(int(n) for n in at + sign * along) for sign in (1, -1))
        return cv2.line(surface, *ends, colour(rng), int(rng.integers(2, 40)), cv2.LINE_AA)
    choices = sources.icons(folder)
    thing = word(folder, rng) if rng.random() < 0.6 else choices[rng.integers(len(choices))].render(90)
    if thing is None:
        return surface
    thing = scaled(thing, rng.uniform(0.3, 0.8))
    left, top = (at - np.array(thing.shape[1::-1]) / 2).clip(0)
    opaque = cv2.cvtColor(surface, cv2.COLOR_RGB2RGBA)
    return np.ascontiguousarray(layered((opaque, 0, 0), (thing, left, top))[: surface.shape[0], : surface.shape[1], :3])
