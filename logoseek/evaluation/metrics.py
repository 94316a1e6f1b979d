"""Figures of merit. Ranks start at 1, and a mark that was not among the hits has an infinite rank."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from logoseek.results import Hit

TOP = (1, 5, 10)
THRESHOLD_STEPS = 1000


def rank_of(id: str, hits: Sequence[Hit]) -> float:
    return next((rank for rank, hit in enumerate(hits, 1) if hit.id == id), math.inf)


def top(ranks: Sequence[float], k: int) -> float:
    """The share of ranks among the first k. Cyganek's answer tolerance is k - 1."""
    return sum(rank <= k for rank in ranks) / len(ranks)


def average_precision(ranks: Sequence[float]) -> float:
    """Of one query, from the ranks of all its right marks."""
    return sum(found / rank for found, rank in enumerate(sorted(ranks), 1)) / len(ranks)


def normalised_average_rank(ranks: Sequence[float], marks: int) -> float:
    """0 when a query's right marks come first of all `marks`, about 0.5 by chance. Those not found count as last."""
    worst = range(marks - len(ranks) + 1, marks + 1)
    total = sum(map(min, sorted(ranks), worst))
    return (total - len(ranks) * (len(ranks) + 1) / 2) / (marks * len(ranks))


@dataclass(frozen=True)
class Threshold:
    score: float
    found: float
    """The share of queries with a right mark for which one scores at least this."""
    false: float
    """The share of all queries for which a wrong mark does."""


def suggest_threshold(right: Sequence[float], wrong: Sequence[float], false_rate: float) -> Threshold | None:
    """The lowest threshold, to three decimals, that keeps to `false_rate`; None if even 1 does not.

    `right` and `wrong` hold each query's best score among its right marks and among all the others.
    """
    scores = np.arange(1, THRESHOLD_STEPS + 1) / THRESHOLD_STEPS
    found, false = reaching(right, scores), reaching(wrong, scores)
    first = int(np.argmax(false <= false_rate))
    if false[first] > false_rate:
        return None
    return Threshold(float(scores[first]), float(found[first]), float(false[first]))


def reaching(scores: Sequence[float], thresholds: np.ndarray) -> np.ndarray:
    """The share of the scores that reach each threshold."""
    return (len(scores) - np.searchsorted(np.sort(scores), thresholds)) / len(scores)
