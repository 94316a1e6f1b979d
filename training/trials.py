"""A labelled gallery and queries of every kind, made from the designs that `layout` did not learn from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks import icons as iconify
from logoseek.errors import PictureError
from logoseek.indexer.picture import Picture
from training import cases, families, sources, wear
from training.artwork import SIDE, Design, initial, lockup, scaled, word

MARK = "mark"
SIBLINGS, FRAMED, ICON_FAMILY, INITIALS, SHARING = range(5)
FAMILIES = {SIBLINGS: 650, FRAMED: 420, ICON_FAMILY: 350, INITIALS: 60, SHARING: 550}
"""How many there are of each kind of family."""
FIRST_FAMILY_LABEL, FAMILY_SIZE = 1 << 20, 4
DISTRACTORS, SAME_DRAWING = 1350, 0.985
"""The brands that `layout` learnt from join the gallery too. Only their lockups, which it never saw, are queries."""

Pictures = Iterator[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class Trial:
    label: int
    kind: str
    """MARK for the gallery; otherwise the kind of query."""
    png: bytes
    family: int = -1
    family_kind: int = -1


def _copies(drawn: np.ndarray, rng: Generator, often: float) -> Pictures:
    if rng.random() < 0.3 * often:
        yield "damaged", wear.damaged(drawn, rng, any_pose=True, defacing=False)
    if rng.random() < 0.16 * often:
        yield "defaced", wear.damaged(drawn, rng, any_pose=True, defacing=True)
    if rng.random() < 0.05 * often:
        yield "copy", wear.on_ground(drawn, rng) if rng.random() < 0.5 else scaled(drawn, rng.uniform(0.4, 1.5))


def _pictures(design: Design, folder: Path, rng: Generator) -> Pictures:
    drawn, luck, real = design.drawn(), rng.random(), sources.other_hands(folder, design.icon)
    if real and any(real):
        yield from _real_pairs(design, folder, *real, rng)
    elif not real and cases.has_silhouette(design) and luck < 0.4:
        for kind in (MARK, MARK, "shape", "shape"):
            yield kind, cases.silhouette(design, rng, any_pose=True)
    elif luck > 0.96:
        yield MARK, drawn
        for kind in (MARK, MARK, MARK, "photo", "photo", "photo", "photo"):
            yield kind, cases.photo(design, folder, rng, varied=True)
    elif luck > 0.92:
        for kind in (MARK, "scan", "scan"):
            yield kind, wear.scanned(wear.on_paper(drawn, rng), rng)
    else:
        drawn = cases.banner(drawn, rng) if design.kind in ("lockup", "word") and rng.random() < 0.7 else drawn
        yield MARK, drawn
        yield from _copies(drawn, rng, 1)
        if rng.random() < 0.08:
            yield "photo", cases.photo(design, folder, rng)
        if design.icon.collection in sources.IN_COLOUR and rng.random() < 0.15:
            yield "fragment", wear.fragment(design.drawn(), rng)
        yield from _versions(design, folder, rng)


def _real_pairs(
    design: Design, folder: Path, others: list[sources.Icon], lettered: list[sources.Icon], rng: Generator
) -> Pictures:
    """A brand by several hands. Some of them draw another design altogether, which the fit must bear."""
    drawn = design.drawn()
    redrawn = [pixels for icon in others[:3] if (pixels := icon.render(SIDE)) is not None and _differs(pixels, drawn)]
    lockups = [pixels for icon in lettered[:2] if (pixels := icon.render(2 * SIDE)) is not None]
    if lockups and rng.random() < 0.45:
        yield MARK, cases.banner(lockups[0], rng) if rng.random() < 0.6 else lockups[0]
        yield from (("emblem", pixels) for pixels in [drawn, *redrawn[:1]])
        yield from (("wordmark", cases.banner(pixels, rng)) for pixels in lockups[1:])
        yield from _copies(lockups[0], rng, 1)
    else:
        yield MARK, drawn
        yield from (("brand", pixels) for pixels in redrawn)
        yield from (("lockup", pixels) for pixels in lockups)
        yield from _copies(drawn, rng, 0.7)
        emblem = redrawn[0] if redrawn else drawn
        if rng.random() < 0.3:
            yield "lockup", cases.dressed(replace(design, emblem=emblem, kind="lockup"), folder, rng)
        if rng.random() < 0.12:
            yield "photo", cases.photo(replace(design, emblem=emblem), folder, rng)
        if rng.random() < 0.08:
            yield "fragment", wear.fragment(drawn, rng)


def _differs(a: np.ndarray, b: np.ndarray) -> bool:
    """Sets copy from each other, and a mere copy teaches nothing about redrawing."""
    first, second = (iconify.thumbnail(wear.over(pixels, wear.WHITE)) for pixels in (a, b))
    return first @ second < SAME_DRAWING


def _versions(design: Design, folder: Path, rng: Generator) -> Pictures:
    if design.kind == "lockup":
        if rng.random() < 0.5:
            yield "emblem", scaled(design.emblem, rng.uniform(0.4, 1))
        if rng.random() < 0.4:
            yield "wordmark", cases.banner(design.drawn(rng), rng)
        if rng.random() < 0.4:
            kept = replace(
                design, seed=int(rng.integers(1 << 30)), tagline=word(folder, rng, 0.7) if rng.random() < 0.5 else None
            )
            changes = [{"name": word(folder, rng)}, {"kind": "word"}, {}, {}]
            yield "relative", cases.banner(replace(kept, **changes[rng.integers(4)]).drawn(), rng)
        return
    if rng.random() < (0.6 if design.kind == "icon" and sources.twin(folder, design.icon) else 0.1):
        yield "redrawn", cases.redrawn(design, folder, rng)
    if design.kind != "word" and rng.random() < 0.12:
        yield "lockup", cases.dressed(design, folder, rng)
    if design.kind != "word" and rng.random() < 0.04:
        overlapped = np.random.default_rng(rng.integers(1 << 30))
        yield "lockup", lockup(scaled(design.emblem, 0.5), word(folder, rng), word(folder, rng), overlapped, rng)
    others = sources.namesakes(folder, design.icon) if design.kind == "icon" else []
    if others and rng.random() < 0.6 and (other := others[rng.integers(len(others))].render(SIDE)) is not None:
        yield "namesake", other


def _read(pictures: Pictures, label: int, *family: int) -> list[Trial]:
    made = []
    with suppress(PictureError):
        for kind, pixels in pictures:
            made.append(Trial(label, kind, Picture.read(pixels).to_bytes(), *family))
    return made


def _of_design(folder: Path, number: int) -> list[Trial]:
    design = Design.numbered(folder, number)
    return _read(_pictures(design, folder, np.random.default_rng([5, number])), number) if design else []


def _of_family(folder: Path, task: tuple[int, tuple[int, int]]) -> list[Trial]:
    family, (kind, number) = task
    rng = np.random.default_rng([6, kind, number])
    first = FIRST_FAMILY_LABEL + FAMILY_SIZE * family
    emblems = families.emblems_of(folder, family, rng)
    if kind == SHARING:
        return _read(zip((MARK, "shared", "lifted"), families.sharing(folder, emblems, rng), strict=False), first)
    if kind == ICON_FAMILY:
        icons = sources.families(folder)[number % len(sources.families(folder))]
        marks = [icons[n].render(SIDE) for n in rng.permutation(len(icons))[:3]]
    elif kind == INITIALS:
        marks, family = [initial(folder, rng) for _ in range(FAMILY_SIZE)], -1
    else:
        marks = (families.siblings if kind == SIBLINGS else families.framed)(
            folder, emblems, rng, int(rng.integers(3, FAMILY_SIZE + 1))
        )

    def pictures(drawn: np.ndarray) -> Pictures:
        yield MARK, drawn
        if kind == SIBLINGS and rng.random() < 0.55:
            yield "sibling", wear.on_ground(drawn, rng)
        if kind == FRAMED and rng.random() < 0.35:
            yield "fragment", wear.fragment(drawn, rng)
        if kind == SIBLINGS and rng.random() < 0.2 and Picture.read(drawn).rgb[0, 0].min() == 255:
            yield "damaged", wear.damaged(drawn, rng, any_pose=False, defacing=False)
        if kind == INITIALS:
            yield "copy", wear.on_ground(drawn, rng) if rng.random() < 0.5 else scaled(drawn, rng.uniform(0.4, 0.9))
        if kind == FRAMED and rng.random() < 0.4:
            yield "framed", scaled(drawn, rng.uniform(0.5, 0.9)) if rng.random() < 0.5 else cases.one_colour(drawn, rng)
        if kind in (FRAMED, ICON_FAMILY):
            yield from _copies(drawn, rng, 0.7)

    return [
        x for n, drawn in enumerate(marks) if drawn is not None for x in _read(pictures(drawn), first + n, family, kind)
    ]


def _distractor(folder: Path, number: int) -> list[Trial]:
    design = Design.numbered(folder, number)
    if design is None:
        return []
    _, lettered = sources.other_hands(folder, design.icon) or ([], [])
    pictures = (
        _real_pairs(design, folder, [], lettered, np.random.default_rng([5, number]))
        if lettered
        else iter([(MARK, design.drawn())])
    )
    return _read(pictures, number)


def load(folder: Path, jobs: int) -> list[Trial]:
    def make() -> list[Trial]:
        numbers = range(len(sources.shares(folder)[0]), len(sources.icons(folder)))
        tasks = enumerate((kind, number) for kind, count in FAMILIES.items() for number in range(count))
        made = [*cases.in_parallel(partial(_of_design, folder), numbers, jobs)]
        made += cases.in_parallel(partial(_of_family, folder), tasks, jobs)
        made += cases.in_parallel(partial(_distractor, folder), range(numbers.start - DISTRACTORS, numbers.start), jobs)
        return [trial for some in made for trial in some]

    return cases.kept(folder / "trials.pickle", make)


def run(folder: Path, jobs: int) -> dict[str, int]:
    return dict(Counter(trial.kind for trial in load(folder, jobs)))
