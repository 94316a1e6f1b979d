"""A labelled gallery and queries of every kind, made from the designs that `layout` did not learn from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from logoseek.errors import PictureError
from logoseek.indexer.picture import Picture
from training import cases, sources, wear
from training.artwork import SIDE, Design, initial, scaled, word

MARK = "mark"
DISTRACTORS = 250


@dataclass(frozen=True)
class Trial:
    label: int
    kind: str
    """MARK for the gallery; otherwise the kind of query."""
    png: bytes


def _pictures(design: Design, folder: Path, rng: Generator) -> Iterator[tuple[str, np.ndarray]]:
    drawn, luck = design.drawn(), rng.random()
    if cases.has_silhouette(design) and luck < 0.25:
        for kind in (MARK, MARK, "shape", "shape"):
            yield kind, cases.silhouette(design, rng, any_pose=True)
    elif luck > 0.95:
        yield MARK, drawn
        for kind in (MARK, MARK, MARK, "photo", "photo", "photo", "photo"):
            yield kind, cases.photo(design, folder, rng, varied=True)
    elif luck > 0.91:
        for kind in (MARK, "scan", "scan"):
            yield kind, wear.scanned(wear.on_paper(drawn, rng), rng)
    else:
        drawn = cases.banner(drawn, rng) if design.kind in ("lockup", "word") and rng.random() < 0.7 else drawn
        yield MARK, drawn
        if rng.random() < 0.55:
            yield "damaged", wear.damaged(drawn, rng, any_pose=True)
        if rng.random() < 0.1:
            yield "photo", cases.photo(design, folder, rng)
        if rng.random() < 0.05:
            yield "copy", scaled(drawn, rng.uniform(0.4, 1.5))
        yield from _versions(design, folder, rng)


def _versions(design: Design, folder: Path, rng: Generator) -> Iterator[tuple[str, np.ndarray]]:
    if design.kind == "lockup":
        if rng.random() < 0.6:
            yield "emblem", scaled(design.emblem, rng.uniform(0.4, 1))
        if rng.random() < 0.4:
            yield "wordmark", cases.banner(design.drawn(rng), rng)
        if rng.random() < 0.3:
            kept = replace(design, seed=int(rng.integers(1 << 30)), tagline=None)
            changed = {"name": word(folder, rng)} if rng.random() < 0.7 else {"kind": "word"}
            yield "relative", cases.banner(replace(kept, **changed).drawn(), rng)
        return
    if rng.random() < (0.7 if design.kind == "icon" and sources.twin(folder, design.icon) else 0.2):
        yield "redrawn", cases.redrawn(design, folder, rng)
    if design.kind != "word" and rng.random() < 0.25:
        yield "lockup", cases.dressed(design, folder, rng)
    others = sources.namesakes(folder, design.icon) if design.kind == "icon" else []
    if others and (other := others[rng.integers(len(others))].render(SIDE)) is not None:
        yield "namesake", other


def _trials(folder: Path, number: int) -> list[Trial]:
    design = Design.numbered(folder, number)
    made = []
    for kind, pixels in _pictures(design, folder, np.random.default_rng([5, number])) if design else ():
        try:
            made.append(Trial(number, kind, Picture.read(pixels).to_bytes()))
        except PictureError:
            break
    return made


def distractors(folder: Path) -> list[Trial]:
    rng = np.random.default_rng(6)
    return [Trial(label, MARK, Picture.read(initial(folder, rng)).to_bytes()) for label in range(DISTRACTORS)]


def make(folder: Path, jobs: int) -> list[Trial]:
    numbers = range(cases.HELD_OUT, len(sources.icons(folder)))
    made = [trial for trials in cases.in_parallel(partial(_trials, folder), numbers, jobs) for trial in trials]
    return made + distractors(folder)
