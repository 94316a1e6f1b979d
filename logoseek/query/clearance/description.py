"""A figure given in words, such as "a rampant lion"."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from logoseek.indexer import vocabulary
from logoseek.indexer.figures import BEST_FIGURE, STEP, Figures
from logoseek.indexer.siglip import unit

ARTICLES = ("a", "an", "the")
PROMPTS = ("a logo with a {}", "a drawing of a {}")
NEAREST_FIGURES = 8.0
"""How sharply a description is put down to the figures of the vocabulary that are nearest to it."""
KNOWN = 0.55
WHOLE_WEIGHT = 0.35
STRENGTHS, SCORES = (0.04, 0.08, 0.2), (0, 0.5, 1)


@dataclass(frozen=True)
class Description:
    direction: np.ndarray
    """(width,): where it lies among embeddings. That finds what the vocabulary lacks."""
    shares: np.ndarray
    """(figures,): how far it is each figure. They sum to less than 1 if it is like none of them."""

    @property
    def is_known(self) -> bool:
        """Whether the vocabulary has something like it."""
        return bool(self.shares.sum() > KNOWN)

    def scores(self, embeddings: np.ndarray, figures: np.ndarray) -> np.ndarray:
        """For marks with these rows of the two members."""
        strength = np.log(np.exp(BEST_FIGURE * STEP * figures) @ self.shares + 1 - self.shares.sum()) / BEST_FIGURE
        whole = embeddings.astype(np.float32) @ self.direction
        return np.interp((1 - WHOLE_WEIGHT) * strength + WHOLE_WEIGHT * whole, STRENGTHS, SCORES)


@lru_cache(64)
def described(member: Figures, text: str) -> Description:
    first, _, rest = text.strip().partition(" ")
    thing, fitted = rest if rest and first.casefold() in ARTICLES else text, vocabulary.fitted()
    [sentence] = vocabulary.prompted(member.encoder(), [thing], PROMPTS)
    direction = unit(vocabulary.without(fitted.frames, sentence) - fitted.text_mean).astype(np.float32)
    nearness = fitted.figures @ direction
    shares = np.exp(NEAREST_FIGURES * nearness)
    return Description(direction, shares / shares.sum() * nearness.max().clip(0, 1))
