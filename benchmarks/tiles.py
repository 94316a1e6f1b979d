"""The pictures that fill large indexes: icons drawn once into a mapped file, then pairs of them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import icons
import numpy as np

from logoseek.indexer.describe import describe_new
from logoseek.query.presets import resolve
from logoseek.store.marks import Record

SIDE, MARGIN = 160, 6
FIELDS = {"50%": 2, "1%": 100, "0.01%": 10_000}
"""A mark has the field `in_N` for each period N here, and it is 0 for one mark in N."""
FINGERPRINT_SIDE = 16


def details(number):
    return {f"in_{period}": number % period for period in FIELDS.values()}


def create(folder, count):
    np.lib.format.open_memmap(folder / "tiles.npy", "w+", np.uint8, (count, SIDE, SIDE, 3))


@cache
def _mapped(folder):
    return np.load(folder / "tiles.npy", "r+")


def draw(folder, task):
    """Draw an icon into its tile. Gives a fingerprint that copies of the drawing share, or None if it is blank."""
    place, svg = task
    if (rgb := icons.draw(svg, SIDE - 2 * MARGIN, MARGIN)) is None:
        return None
    tile, (height, width) = _mapped(folder)[place], rgb.shape[:2]
    x, y = (SIDE - width) // 2, (SIDE - height) // 2
    tile[:] = 255
    tile[y : y + height, x : x + width] = rgb
    return np.packbits(icons.thumbnail(rgb, FINGERPRINT_SIDE) > 0).tobytes()


@dataclass(frozen=True)
class Tiles:
    """Mark n is the nth distinct icon, and past the last of those a pair that no other mark has."""

    folder: Path
    places: np.ndarray
    reserved: int
    """The first so many icons are in no pair, so that a query made from one of them has one right answer."""

    @property
    def capacity(self):
        free = max(0, len(self.places) - self.reserved)
        return len(self.places) + free * ((free - 1) // 2)

    def picture(self, number):
        tiles = _mapped(self.folder)
        if number < len(self.places):
            return np.array(tiles[self.places[number]])
        free = self.places[self.reserved :]
        lap, first = divmod(number - len(self.places), len(free))
        pair = [tiles[free[first]], tiles[free[(first + lap + 1) % len(free)]]]
        return cv2.vconcat(pair) if (lap + first) % 3 == 0 else cv2.hconcat(pair)

    def record(self, number):
        """The described mark, or what went wrong, so that one picture in a million cannot end a build."""
        try:
            png, features, _ = describe_new(resolve("default").members, (self.picture(number), 0))
        except Exception as error:
            return RuntimeError(f"mark {number}: {type(error).__name__}: {error}")
        return Record(str(number), details(number), None, png, features)
