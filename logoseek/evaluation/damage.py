"""The distortions of Neumann's section 5 and Cyganek's section 6. Each takes an RGB picture and a strength."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from logoseek.errors import UsageError
from logoseek.indexer.ground import border_ground
from logoseek.indexer.part import resize
from logoseek.indexer.picture import FLAT_TOLERANCE


def noise(rgb: np.ndarray, percent: float, random: Generator) -> np.ndarray:
    """Cyganek (40): Gaussian noise on the intensity."""
    return np.rint(rgb + random.normal(0, 2.55 * percent, (*rgb.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def resolution(rgb: np.ndarray, ratio: float, random: Generator) -> np.ndarray:
    height, width = (max(1, round(length / ratio)) for length in rgb.shape[:2])
    return resize(rgb, width, height)


def occlusion(rgb: np.ndarray, percent: float, random: Generator) -> np.ndarray:
    """A black rectangle of the picture's proportions, anywhere inside it."""
    size = np.rint(np.multiply(rgb.shape[:2], (percent / 100) ** 0.5)).astype(int)
    y, x = np.rint(random.random(2) * (rgb.shape[:2] - size)).astype(int)
    covered = rgb.copy()
    covered[y : y + size[0], x : x + size[1]] = 0
    return covered


def swirl(rgb: np.ndarray, percent: float, random: Generator) -> np.ndarray:
    """Rows slide sideways along one period of a sine. The picture widens to hold them."""
    height, width = rgb.shape[:2]
    reach = width * percent / 100
    y, x = np.mgrid[:height, -np.ceil(reach) : width + np.ceil(reach)].astype(np.float32)
    x -= reach * np.sin(2 * np.pi * (y / height + random.random()))
    return cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderValue=_ground(rgb))


def rotation(rgb: np.ndarray, degrees: float, random: Generator) -> np.ndarray:
    """The picture grows to hold the turned mark."""
    spread = np.abs(cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]) @ rgb.shape[1::-1]
    return _warp(rgb, degrees, 1, np.ceil(spread.round(6)).astype(int).tolist())


def cropped_rotation(rgb: np.ndarray, degrees: float, random: Generator) -> np.ndarray:
    return _warp(rgb, degrees, 1, rgb.shape[1::-1])


def scale(rgb: np.ndarray, factor: float, random: Generator) -> np.ndarray:
    """The picture keeps its size, so a factor over 1 crops the mark."""
    return _warp(rgb, 0, factor, rgb.shape[1::-1])


def _warp(rgb: np.ndarray, degrees: float, factor: float, size: Sequence[int]) -> np.ndarray:
    height, width = rgb.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, factor)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    return cv2.warpAffine(rgb, matrix, size, flags=cv2.INTER_LINEAR, borderValue=_ground(rgb))


def _ground(rgb: np.ndarray) -> tuple[int, ...]:
    return border_ground(rgb, FLAT_TOLERANCE)[0]


@dataclass(frozen=True)
class Damage:
    apply: Callable[[np.ndarray, float, Generator], np.ndarray]
    unit: str
    strengths: tuple[float, ...]
    """The strengths that are tried unless others are asked for."""
    limits: tuple[float, float]


DAMAGES = {
    "noise": Damage(noise, "deviation, % of white", (5, 10, 20, 30, 50), (0, 100)),
    "resolution": Damage(resolution, "times smaller", (2, 3, 4, 6, 8), (1, 64)),
    "occlusion": Damage(occlusion, "% of the area", (2, 5, 10, 20, 30), (0, 100)),
    "swirl": Damage(swirl, "greatest shift, % of the width", (2, 5, 10, 15, 20), (0, 100)),
    "rotation": Damage(rotation, "degrees", (10, 20, 30), (-360, 360)),
    "cropped-rotation": Damage(cropped_rotation, "degrees", (10, 20, 30), (-360, 360)),
    "scale": Damage(scale, "factor", (0.7, 0.85, 1.15, 1.3), (0.1, 4)),
}


def conditions(wanted: Mapping[str, Sequence[float]] | None) -> list[tuple[str, float]]:
    """Each damage with each of its strengths. None stands for every damage, and no strengths for the usual ones."""
    found = []
    for name, strengths in (wanted or dict.fromkeys(DAMAGES, ())).items():
        if name not in DAMAGES:
            raise UsageError(f"there is no damage {name!r}; there are {', '.join(DAMAGES)}")
        low, high = DAMAGES[name].limits
        if not all(low <= strength <= high for strength in strengths):
            raise UsageError(f"the strength of {name} ({DAMAGES[name].unit}) runs from {low} to {high}")
        found += [(name, strength) for strength in sorted(set(strengths or DAMAGES[name].strengths))]
    return found
