"""The presets that an evaluation sets side by side."""

from __future__ import annotations

import os
from collections.abc import Iterable

from logoseek.errors import UsageError
from logoseek.evaluation.metrics import TOP
from logoseek.query.ensemble import Ensemble
from logoseek.query.presets import resolve

Preset = str | os.PathLike[str] | Ensemble
DEPTH = 100
"""How many hits are read for each query."""


def contenders(presets: Iterable[Preset], depth: int) -> list[Ensemble]:
    """The ensembles, each once. Results carry their names, so the names must differ."""
    if depth < max(TOP):
        raise UsageError(f"the depth must be at least {max(TOP)}")
    named: dict[str, Ensemble] = {}
    for ensemble in map(resolve, presets):
        if named.setdefault(ensemble.name, ensemble).key != ensemble.key:
            raise UsageError(f"two different ensembles are both named {ensemble.name!r}")
    return list(named.values())
