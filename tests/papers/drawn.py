"""Small marks for the tests of the papers' members, drawn in any pose."""

import cv2
import numpy as np

from logoseek.indexer.member import Pairs
from logoseek.indexer.part import Part

IDENTITY = np.array([1, 0, 0, 0, 1, 0], np.float32)
OUTLINES = {
    "flag": [
        [(-9, -5), (9, -3), (3, 0), (7, 4), (-5, 2), (-6, 7), (-9, 6)],
        [(-6, -3), (-1, -3), (-4, 0)],
    ],
    "bolt": [[(-2, -9), (5, -8), (1, -2), (6, -1), (-4, 9), (-1, 2), (-5, 1)]],
    "pieces": [[(-9, -6), (-2, -6), (-2, 5), (-9, 1)], [(1, -6), (9, -1), (1, 0)], [(2, 3), (8, 3), (8, 6), (2, 6)]],
    "box": [[(-8, -5), (8, -5), (8, 5), (-8, 5)]],
}


def linear(degrees=0, mirrored=False, scale=1):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return scale * np.array([[cos, -sin], [sin, cos]]) @ np.diag([1, -1 if mirrored else 1])


def part_of(ink, colour=(0, 0, 0), place=None):
    ink = np.ascontiguousarray(ink, np.uint8)
    rgb = 255 + ink[..., None] / 255 * (np.array(colour) - 255)
    return Part(ink, np.rint(rgb).astype(np.uint8), place)


def draw(name, matrix=None, colour=(0, 0, 0)):
    """The part's `place` is relative to the outline's origin."""
    canvas = np.zeros((1600, 1600), np.uint8)
    matrix = np.eye(2) if matrix is None else matrix
    cv2.fillPoly(canvas, [np.rint(np.array(o) @ matrix.T * 40 + 800).astype(np.int32) for o in OUTLINES[name]], 255)
    ink = cv2.resize(canvas, (400, 400), interpolation=cv2.INTER_AREA)
    x, y, width, height = cv2.boundingRect(ink)
    return part_of(ink[y : y + height, x : x + width], colour, (x - 200, y - 200, width, height))


def laying(query, mark, matrix):
    """The transform between unit frames, for a query that was drawn with `matrix`."""
    back = np.linalg.inv(matrix)
    query_middle, mark_middle = (np.add(part.place[:2], np.divide(part.place[2:], 2)) for part in (query, mark))
    moved = np.column_stack([back * max(query.ink.shape), back @ query_middle - mark_middle])
    return (moved / max(mark.ink.shape)).ravel().astype(np.float32)


def between(member, query, mark, transform=None):
    """The distance between two rows of features."""
    row, transforms = np.zeros(1, np.int64), (IDENTITY if transform is None else transform)[None]
    return member.distances(Pairs(query[None], mark[None], row, row, transforms, transform is not None))[0]


def distance(member, query, mark, transform=None):
    return between(member, member.describe(query), member.describe(mark), transform)
