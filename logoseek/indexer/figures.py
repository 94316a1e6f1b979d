"""The `figures` member: how strongly a mark shows each figure of the vocabulary, as a whole or in any window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer import vocabulary
from logoseek.indexer.embedding import Pretrained
from logoseek.indexer.member import Pairs
from logoseek.indexer.models import DEFAULT_MODEL
from logoseek.indexer.siglip import Siglip, unit
from logoseek.results import Figure

STEP = 0.0025
"""The cosine that one level of a stored strength stands for."""
BEST_WINDOW, BEST_FIGURE = 32.0, 12.0
"""How sharply the best window decides a figure's strength, and the strongest figures a mark's profile."""
CHANCE, CLEAR = 0.09, 0.19
"""Lettering and abstract shapes reach about the first strength by chance. From the second, a figure is plain."""
SEEN = 0.14
MOST_FIGURES = 5


@dataclass(frozen=True, kw_only=True)
class Figures(Pretrained):
    name: ClassVar[str] = "figures"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int8)

    @property
    def width(self) -> int:
        return len(vocabulary.NAMES)

    def encoder(self) -> Siglip:
        if not isinstance(encoder := super().encoder(), Siglip):
            raise UsageError(f"figures are seen only by {DEFAULT_MODEL} or a copy of it, and not by {self.model!r}")
        return encoder

    def describe_squares(self, squares: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([strengths(windows) for windows in self.encoder().windows(squares)])

    def vectors(self, features: np.ndarray) -> np.ndarray:
        """A mark's profile, shortened by its doubt. A last element makes all equally long, so the nearest are best."""
        sure = sureness(features)[:, None]
        return np.hstack([sure * profiles(features), np.sqrt(1 - sure**2)]).astype(np.float32) * np.float32(0.5**0.5)

    def distances(self, pairs: Pairs) -> np.ndarray:
        queries, marks = pairs.queries[pairs.query_rows], pairs.marks[pairs.mark_rows]
        return (1 - (profiles(queries) * profiles(marks)).sum(1)).clip(0).astype(np.float32)


def strengths(windows: np.ndarray) -> np.ndarray:
    """From a picture's (windows, width) embeddings to its int8 row: a soft maximum of each figure's lead."""
    fitted = vocabulary.fitted()
    leads = (windows - fitted.window_mean) @ fitted.figures.T
    leads -= leads.mean(1, keepdims=True)
    return np.rint(np.log(np.exp(BEST_WINDOW * leads).mean(0)) / BEST_WINDOW / STEP).clip(-127, 127).astype(np.int8)


def profiles(rows: np.ndarray) -> np.ndarray:
    """Unit vectors whose cosine says how far two marks show the same things."""
    weights = np.exp(np.float32(BEST_FIGURE * STEP) * rows)
    return unit(weights - weights.mean(-1, keepdims=True))


def sureness(rows: np.ndarray) -> np.ndarray:
    """From 0 for a mark that shows no figure to 1 for one that plainly does."""
    return np.sqrt(((STEP * rows.max(-1) - CHANCE) / (CLEAR - CHANCE)).clip(0, 1))


def without_figure(strengths: np.ndarray, figure: int) -> np.ndarray:
    """A figure explains away those near it, so that a crown does not bring a king and a queen."""
    directions = vocabulary.fitted().figures
    return strengths - max(strengths[figure], 0) * (directions @ directions[figure]).clip(0)


def named(row: np.ndarray, least: float = SEEN) -> tuple[Figure, ...]:
    """The strongest figures."""
    left, found = STEP * row.astype(np.float32), list[Figure]()
    while len(found) < MOST_FIGURES and (strength := left[best := left.argmax()]) >= least:
        name, score = vocabulary.NAMES[best], np.interp(strength, (CHANCE, SEEN, 1.5 * CLEAR), (0, 0.5, 1))
        found.append(Figure(name, vocabulary.CODES[name], round(float(score), 2)))
        left = without_figure(left, int(best))
    return tuple(found)
