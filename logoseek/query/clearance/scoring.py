"""Puts each ground on the common scale, and joins them into one score. Every score depends on its pair alone."""

from __future__ import annotations

import numpy as np

from logoseek.indexer.figures import profiles, sureness
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE

COSINES, RESEMBLANCES = (0.1, 0.6, 1), (0, 0.5, 1)
AGREEMENTS, FIGURE_SCORES = (0.1, 0.5, 1), (0, 0.5, 0.8)
POWER = 3
SOFTNESS = 0.5


def resemblances(query: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """From rows of the embedding."""
    return np.interp(marks.astype(np.float32) @ query.astype(np.float32), COSINES, RESEMBLANCES)


def figure_scores(query: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """From rows of `figures`. Two marks that show nothing do not show the same thing."""
    return np.interp(sureness(query) * sureness(marks) * (profiles(marks) @ profiles(query)), AGREEMENTS, FIGURE_SCORES)


def look(ranked: float, resemblance: float) -> float:
    return ranked if ranked >= MATCH_SCORE else _joined(ranked, resemblance)


def score(ranked: float, resemblance: float, words: float, figure: float) -> float:
    """Only the ranker can call a match. Below that, grounds add up, and the strongest counts most."""
    return ranked if ranked >= MATCH_SCORE else _joined(ranked, resemblance, words, figure)


def _joined(*scores: float) -> float:
    total = sum(each**POWER for each in scores) ** (1 / POWER)
    excess = total - SIMILAR_SCORE
    room = MATCH_SCORE - SIMILAR_SCORE
    return round(total if excess <= 0 else SIMILAR_SCORE + room * excess / (excess + room), 4)
