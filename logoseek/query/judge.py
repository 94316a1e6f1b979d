"""A judge: a small fitted network that weighs its members' distances and evidence, and gives the odds of a match."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from logoseek.indexer import network
from logoseek.indexer.matcher import Matcher


@dataclass(frozen=True)
class Judge:
    name: str
    members: Sequence[Matcher]
    advisers: Sequence[Matcher] = ()
    """Members that the network never learnt of. Their log odds are added to its own."""

    @property
    def digest(self) -> str:
        return network.digest(self.name)

    def flattened(self) -> tuple[np.ndarray, np.ndarray]:
        """The width of the input and of each layer; and for every unit in turn, its weights and then its bias."""
        layers = network.load(self.name).layers
        units = [np.vstack([x.weights * x.input_scales[:, None] * x.output_scales, x.biases]).T for x in layers]
        widths = np.array([len(layers[0].weights), *map(len, units)])
        return widths, np.concatenate([layer.ravel() for layer in units], dtype=np.float32)
