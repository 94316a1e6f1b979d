"""The accuracy benchmark's gallery and queries, made from the brand sets of @iconify/json.

python benchmarks/marks.py FOLDER [--sheets]
"""

import argparse
import hashlib
import json
import shutil
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import damages
import icons
import numpy as np

GALLERY = 2000
PAIRS = {"lockup": 110, "emblem": 110, "redrawn": 190}
"""How many pairs each track draws, before those that show different designs are dropped."""
DAMAGED = 360
SAME_DRAWING = 0.97
SHORTEST_FAMILY = 4
DIFFERENT_DESIGNS = Path(__file__).with_name("different_designs.txt")
SHEET_COLUMNS, SHEET_ROWS, CELL = 8, 14, 96


@dataclass(frozen=True)
class Question:
    file: str
    track: str
    kind: str
    answer: int
    """The right mark's place in the gallery."""
    source: str


@dataclass(frozen=True)
class Marks:
    gallery: list[Path]
    queries: list[Path]
    questions: list[Question]
    digest: str


class Gallery:
    """One mark for each family of brands (`google`, `googledrive`...), and no drawing twice."""

    def __init__(self, size):
        self.icons, self.pictures = [], []
        self._brands, self._beginnings = set(), set()
        self._thumbnails = np.zeros((size, 24 * 24), np.float32)

    def admit(self, icon):
        beginnings = {icon.brand[:end] for end in range(SHORTEST_FAMILY, len(icon.brand))} | {icon.brand}
        if icon.brand in self._beginnings or beginnings & self._brands or (rgb := icons.draw(icon.svg)) is None:
            return False
        thumbnail = icons.thumbnail(rgb)
        if (self._thumbnails @ thumbnail).max() > SAME_DRAWING:
            return False
        self._thumbnails[len(self.icons)] = thumbnail
        self._brands.add(icon.brand)
        self._beginnings |= beginnings
        self.icons.append(icon)
        self.pictures.append(rgb)
        return True


def candidate_pairs(every):
    """For each track, pairs of a query's icon and the gallery's. They are chosen by their names alone."""
    named = {icon.id: icon for icon in every}
    lockups = [(icon, named.get(icon.id.removesuffix("-wordmark"))) for icon in every if icon.id.endswith("-wordmark")]
    lockups += [(named.get(icon.id.removesuffix("-icon")), icon) for icon in every if icon.id.endswith("-icon")]
    lockups = sorted(filter(all, lockups), key=lambda pair: icons.lot(pair[0].id))
    lettered, drawings = {lockup.id for lockup, _ in lockups}, defaultdict(dict)
    for icon in every:
        if icon.id not in lettered:
            drawings[icon.brand].setdefault(icon.set, icon)
    redrawn = [tuple(group.values())[:2] for group in drawings.values() if len(group) > 1]
    return {"lockup": lockups, "emblem": [pair[::-1] for pair in lockups], "redrawn": redrawn}


def choose(package, size):
    """The gallery, and each pair's track, query icon, query picture and answer."""
    every = sorted(icons.brand_icons(package), key=lambda icon: icons.lot(icon.id))
    gallery, pairs = Gallery(size), []
    for track, candidates in candidate_pairs(every).items():
        end = len(pairs) + PAIRS[track] * min(size, GALLERY) // GALLERY
        for query, mark in candidates:
            if len(pairs) < end and (rgb := icons.draw(query.svg)) is not None and gallery.admit(mark):
                pairs.append((track, query, rgb, len(gallery.icons) - 1))
    for icon in every:
        if len(gallery.icons) < size:
            gallery.admit(icon)
    return gallery, pairs


def build(folder, package, size):
    gallery, pairs = choose(package, size)
    dropped = {line for line in DIFFERENT_DESIGNS.read_text().splitlines() if not line.startswith("#")}
    made = [(track, track, answer, icon.id, rgb) for track, icon, rgb, answer in pairs if icon.id not in dropped]
    for number in range(DAMAGED * min(size, GALLERY) // GALLERY):
        answer = len(pairs) + number
        kind, rgb = damages.damaged(gallery.pictures[answer], number)
        made.append(("papers" if kind in damages.PAPERS else "surfaces", kind, answer, gallery.icons[answer].id, rgb))
    for part in ("gallery", "queries"):
        shutil.rmtree(folder / part, ignore_errors=True)
        (folder / part).mkdir(parents=True)
    names = [f"gallery/{icon.set}.{icon.name}.png" for icon in gallery.icons]
    questions = [Question(f"queries/{n:03}-{query[1]}.png", *query[:4]) for n, query in enumerate(made)]
    pictures = [*gallery.pictures, *(query[4] for query in made)]
    digest = hashlib.sha256()
    for name, rgb in zip([*names, *(question.file for question in questions)], pictures, strict=True):
        icons.save(folder / name, rgb)
        digest.update(rgb.tobytes())
    manifest = {"gallery": names, "questions": list(map(asdict, questions)), "digest": digest.hexdigest()[:16]}
    (folder / "marks.json").write_text(json.dumps(manifest))


def load(work, iconify=None, size=GALLERY):
    """The marks in a working folder, which are made on first use."""
    folder = work / f"marks-{size}"
    if not (folder / "marks.json").exists():
        build(folder, iconify or icons.fetch(work), size)
    manifest = json.loads((folder / "marks.json").read_text())
    questions = [Question(**question) for question in manifest["questions"]]
    gallery = [folder / name for name in manifest["gallery"]]
    return Marks(gallery, [folder / question.file for question in questions], questions, manifest["digest"])


def write_sheets(work, package, size):
    """Every pair, dropped or not, side by side under its query's name."""
    gallery, pairs = choose(package, size)
    work.mkdir(parents=True, exist_ok=True)
    step, across, down = SHEET_COLUMNS * SHEET_ROWS, 2 * CELL + 40, CELL + 18
    for start in range(0, len(pairs), step):
        sheet = np.full((SHEET_ROWS * down, SHEET_COLUMNS * across, 3), 255, np.uint8)
        for place, (_, icon, query, answer) in enumerate(pairs[start : start + step]):
            x, y = place % SHEET_COLUMNS * across, place // SHEET_COLUMNS * down
            cv2.putText(sheet, icon.id, (x, y + 12), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (200, 0, 0), 1, cv2.LINE_AA)
            for rgb in (query, gallery.pictures[answer]):
                scale = min(CELL / len(rgb), (CELL + 14) / rgb.shape[1])
                small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                sheet[y + 16 : y + 16 + len(small), x : x + small.shape[1]] = small
                x += small.shape[1]
        icons.save(work / f"pairs-{start // step + 1}.png", sheet)


def add_options(parser):
    parser.add_argument("work", type=Path, help="a folder for the data and the peers' results")
    parser.add_argument("--gallery", type=int, default=GALLERY, help="how many marks")
    icons.add_option(parser)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--sheets", action="store_true", help="only write contact sheets of the pairs")
    options = parser.parse_args()
    if options.sheets:
        write_sheets(options.work, options.iconify or icons.fetch(options.work), options.gallery)
    else:
        marks = load(options.work, options.iconify, options.gallery)
        print(f"{len(marks.gallery):,} marks and {len(marks.queries):,} queries")
