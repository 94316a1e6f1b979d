"""The folder that `fill.py build` leaves: an index for each size, `files` of the first one's marks, and `queries`."""

import sys
from pathlib import Path


def stage(folder, size):
    return folder / str(size)


def built(folder):
    sizes = sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())
    return sizes or sys.exit(f"{folder} holds no index; make them with fill.py build")


def numbered(folder):
    """The pictures in a folder, in order. Each is named by the id of its mark."""
    return sorted(folder.glob("*.png"), key=lambda path: int(path.stem))


def add_options(parser, *, queries):
    parser.add_argument("folder", type=Path, help="what fill.py build made")
    parser.add_argument("--sizes", type=int, nargs="+", help="which of its indexes; by default all")
    parser.add_argument("--queries", type=int, default=queries, help="how many of its queries")
    parser.add_argument("--limit", type=float, default=240, help="seconds after which a section is stopped")
