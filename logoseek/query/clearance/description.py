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
NEAREST_FIGURES = 12.0
"""How sharply a description is put down to the figures of the vocabulary that are nearest to it."""
NEARNESSES, TRUSTS = (0.3, 0.6), (0.0, 0.85)
"""By the cosine to the nearest figure, how much of the score comes from the marks' figures and not their embeddings."""
WHOLE_SCALE = 2.0
STRENGTHS, SCORES = (0.03, 0.11, 0.3), (0, 0.5, 1)


@dataclass(frozen=True)
class Description:
    direction: np.ndarray
    """(width,): where it lies among embeddings. That finds what the vocabulary lacks, such as "three stripes"."""
    shares: np.ndarray
    """(figures,): how far it is each figure. They sum to 1."""
    trust: float

    @property
    def is_known(self) -> bool:
        """Whether the vocabulary has something like it."""
        return self.trust > TRUSTS[-1] / 2

    def scores(self, embeddings: np.ndarray, figures: np.ndarray) -> np.ndarray:
        """For marks with these rows of the two members."""
        strength = np.log(np.exp(BEST_FIGURE * STEP * figures) @ self.shares) / BEST_FIGURE
        whole = WHOLE_SCALE * embeddings.astype(np.float32) @ self.direction
        return np.interp(self.trust * strength + (1 - self.trust) * whole, STRENGTHS, SCORES)


@lru_cache(64)
def described(member: Figures, text: str) -> Description:
    first, _, rest = text.strip().partition(" ")
    thing, fitted = rest if rest and first.casefold() in ARTICLES else text, vocabulary.fitted()
    [sentence] = vocabulary.prompted(member.encoder(), [thing], PROMPTS).astype(np.float32)
    nearness = fitted.figures @ unit(vocabulary.without(fitted.frames, sentence) - fitted.text_mean)
    shares = np.exp(NEAREST_FIGURES * nearness)
    return Description(sentence, shares / shares.sum(), float(np.interp(nearness.max(), NEARNESSES, TRUSTS)))
