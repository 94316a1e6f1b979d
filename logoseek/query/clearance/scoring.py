"""Puts each ground on the common scale, and joins them into one score. Every score depends on its pair alone."""

from __future__ import annotations

import numpy as np

from logoseek.indexer.figures import profiles, sureness
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE

COSINES, RESEMBLANCES = (0.1, 0.56, 1), (0, 0.5, 1)
AGREEMENTS, FIGURE_SCORES = (0, 0.12, 0.63, 1), (0, 0.24, 0.5, 0.6)
RANKED, RANKED_LETTERING, OUTLINES = (0.34, 0.56, MATCH_SCORE), (0.6, 0.72, MATCH_SCORE), (0, 0.5, 1.5)
"""What the ranker's score is worth. A near match outweighs any other ground, but any two words have some likeness."""
WORDS_SHARE = 0.75
"""The embedding reads lettering too, and errs otherwise than the reader, so this much of the words is added to it."""
RELATED_POWER, POWER = 3, 1.5
"""Grounds are joined by these norms. The embedding and the figures are one model's views, so they hardly add up."""


def resemblances(query: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """From rows of the embedding."""
    return np.interp(marks.astype(np.float32) @ query.astype(np.float32), COSINES, RESEMBLANCES)


def figure_scores(query: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """From rows of `figures`. Two marks that show nothing do not show the same thing."""
    return np.interp(sureness(query) * sureness(marks) * (profiles(marks) @ profiles(query)), AGREEMENTS, FIGURE_SCORES)


def score(ranked: float, lettered: float, resemblance: float, words: float = 0, figure: float = 0) -> float:
    """Only the ranker can call a match. `lettered` is how surely both pictures show words, from 0 to 1."""
    if ranked >= MATCH_SCORE:
        return ranked
    drawn, written = (float(np.interp(ranked, knots, OUTLINES)) for knots in (RANKED, RANKED_LETTERING))
    seen = _norm(RELATED_POWER, resemblance + WORDS_SHARE * words, figure)
    total = max(words, _norm(POWER, drawn + lettered * (written - drawn), seen))
    excess, room = total - SIMILAR_SCORE, MATCH_SCORE - SIMILAR_SCORE
    return round(total if excess <= 0 else SIMILAR_SCORE + room * excess / (excess + room), 4)


def _norm(power: float, a: float, b: float) -> float:
    return (a**power + b**power) ** (1 / power)
