"""How the format 1 fixture was made. Do not run it again: the point of the file is that it is old."""

import lzma
import tempfile
from pathlib import Path

import numpy as np

from logoseek import Index, NewMark

FIXTURE = Path(__file__).with_name("logoseek.lmdb.xz")
LONG_ID = "商標" * 200 + "\udce9"
METAS = {
    "ring": {"class": [9, 42], "filed": "2001-02-03", "reg": "007"},
    "cross": {"class": [25], "filed": "2015-06-07", "owner": "Café"},
    LONG_ID: {"class": [9]},
}


def shapes():
    y, x = np.mgrid[-60:60, -60:60]
    ring = abs(np.hypot(x, y) - 40) < 10
    cross = (np.minimum(abs(x), abs(y)) < 10) & (np.maximum(abs(x), abs(y)) < 50)
    wedge = (abs(y) < 50) & (x > -50) & (x < y)
    return {id: np.where(ink, 0, 255).astype(np.uint8) for id, ink in zip(METAS, (ring, cross, wedge), strict=True)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with Index.open(folder, create=True) as index:
            index.add(shapes()["ring"], "removed", {"gone": True})
            index.add_many(NewMark(shape, id, METAS[id], origin={"size": 1}) for id, shape in shapes().items())
            index.remove("removed")
        FIXTURE.write_bytes(lzma.compress(Path(folder, "logoseek.lmdb").read_bytes()))
