"""Both papers' experiments: damage an index's own marks, search with them, and see where the originals rank."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from logoseek.errors import LogoseekError, PictureError, UsageError
from logoseek.evaluation import metrics
from logoseek.evaluation.contenders import DEPTH, Preset, contenders
from logoseek.evaluation.damage import DAMAGES, conditions
from logoseek.indexer.picture import Picture
from logoseek.store.marks import Progress, no_progress

if TYPE_CHECKING:
    from logoseek.index import Index

MARKS = 120
TOLERANCES = range(6)


@dataclass(frozen=True)
class Trial:
    """One preset under one damage at one strength."""

    preset: str
    damage: str
    strength: float
    ranks: dict[str, float]
    """Where each mark came for its own damaged copy: infinite if it was not among the first `depth`."""
    depth: int

    @property
    def median_rank(self) -> float:
        return statistics.median(self.ranks.values())

    def top(self, k: int) -> float:
        return metrics.top(list(self.ranks.values()), k)

    @property
    def by_tolerance(self) -> list[float]:
        """The accuracy when 0 to 5 wrong marks may come first."""
        return [self.top(tolerance + 1) for tolerance in TOLERANCES]

    def to_json(self) -> dict[str, Any]:
        return {
            "preset": self.preset,
            "damage": self.damage,
            "strength": self.strength,
            "depth": self.depth,
            "median_rank": self.median_rank if self.median_rank < math.inf else None,
            "top": {k: self.top(k) for k in metrics.TOP},
            "by_tolerance": self.by_tolerance,
            "ranks": {id: rank if rank < math.inf else None for id, rank in self.ranks.items()},
        }


def run_experiments(
    index: Index,
    presets: Iterable[Preset] = ("default",),
    damages: Mapping[str, Sequence[float]] | None = None,
    *,
    marks: int = MARKS,
    depth: int = DEPTH,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> list[Trial]:
    """A trial for each preset, damage and strength. Every preset sees the same copies of the same `marks` marks.

    A copy that the damage leaves blank counts as a miss.
    """
    ensembles, plan, everything = contenders(presets, depth), conditions(damages), sorted(index)
    if not everything or marks < 1:
        raise UsageError("there are no marks to evaluate")
    ids = [everything[n] for n in sorted(np.random.default_rng(seed).permutation(len(everything))[:marks])]
    originals = [Picture.from_bytes(index.get(id).picture).rgb for id in ids]
    trials, done = [], 0
    for ensemble in ensembles:
        copies = (
            DAMAGES[damage].apply(rgb, strength, np.random.default_rng([seed, n]))
            for damage, strength in plan
            for n, rgb in enumerate(originals)
        )
        results = index.iter_search(copies, depth, preset=ensemble, jobs=jobs)
        for damage, strength in plan:
            ranks = {}
            for id in ids:
                hits = next(results)
                if isinstance(hits, LogoseekError) and not isinstance(hits, PictureError):
                    raise hits
                ranks[id] = math.inf if isinstance(hits, PictureError) else metrics.rank_of(id, hits)
                progress("Searching", done := done + 1, len(ensembles) * len(plan) * len(ids))
            trials.append(Trial(ensemble.name, damage, strength, ranks, depth))
    return trials
