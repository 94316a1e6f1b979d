"""Rules that fuse members' outputs into one score from 0 to 1."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from logoseek.indexer import network
from logoseek.indexer.member import Member, Outcome

RULES = ("product", "sum", "adaptive")
MOST_DOUBT = 10.0
TEMPERATURE = 4.0
"""A judge's log odds are divided by this, so that sure matches still differ in their scores."""


def product_rule(similarities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cyganek (38) over (members, n) similarities, with the weights as exponents."""
    return np.prod(similarities ** weights[:, None], axis=0)


def sum_rule(similarities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cyganek (39), as a weighted mean."""
    return weights @ similarities / weights.sum()


def adaptive_rule(distances: np.ndarray, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Neumann (1), then Cyganek (37). `means` holds each member's mean distance from the query to the collection.

    E cancels in (1), which leaves C = (Ds / Dw) W + S: each distance on the scale of the last member's.
    """
    means = np.maximum(means, 1e-9)
    return 1 / (1 + weights @ (distances * means[-1] / means))


@dataclass(frozen=True)
class Judge:
    """A shipped network that weighs its members' distances and evidence, and gives the odds of a match."""

    name: str
    members: Sequence[Member]
    advisers: Sequence[Member] = ()
    """Members that the network never learnt of. Their `certainty` can outweigh its doubt, which they cap."""

    @property
    def digest(self) -> str:
        return network.digest(self.name)

    def inputs(self, outcomes: Mapping[Member, Outcome]) -> np.ndarray:
        found = [outcomes[member] for member in self.members]
        distances = np.sqrt(np.array([outcome.distances for outcome in found], np.float32).clip(0)).T
        return np.hstack([distances, *(outcome.evidence for outcome in found if outcome.evidence is not None)])

    def score(self, outcomes: Mapping[Member, Outcome], factor: np.ndarray | float) -> np.ndarray:
        """The score, after multiplying the odds by `factor`."""
        log_odds = network.load(self.name)(self.inputs(outcomes))[:, 0] + np.log(np.maximum(factor, 1e-300))
        log_odds += sum(member.certainty(outcomes[member]) for member in self.members)
        if self.advisers:
            log_odds = 2 * np.logaddexp(log_odds / 2, -MOST_DOUBT / 2)
            log_odds += sum(member.certainty(outcomes[member]) for member in self.advisers)
        return 0.5 + 0.5 * np.tanh(log_odds / (2 * TEMPERATURE))
