"""A search's options. They are checked once, at the edge, and go inward as one object."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real

from logoseek import __version__
from logoseek.errors import UsageError
from logoseek.indexer.picture import Crop
from logoseek.names import LONGEST_NAME
from logoseek.query.ensemble import Ensemble
from logoseek.query.presets import resolve
from logoseek.where import Condition, Where, conditions


@dataclass(eq=False)
class Request:
    k: int = 10
    preset: str | os.PathLike | Ensemble = "default"
    where: Where | None = None
    crop: Crop | None = None
    """x, y, width and height in the picture's pixels."""
    min_score: float = 0.0
    group_by: str | None = None
    """Keep only the best mark for each value of this field."""
    among: Sequence[str] | None = None
    """Score exactly the marks with these ids, with no shortlist."""
    partial: bool = False
    """Let a sharded index answer, with `PartialHits`, while some shards are away."""
    fold_copies: bool = False
    """Keep only the best hit among copies of one mark, and list the rest in its `copies`."""
    name: str | None = None
    """Words to compare by spelling and sound, in place of any that the picture shows."""
    describe: str | None = None
    """A figure, such as "a rampant lion", in place of any that the picture shows."""
    id: str | None = None
    """A stored mark to leave out. With no picture, it is the query."""

    ensemble: Ensemble = field(init=False)
    conditions: tuple[Condition, ...] = field(init=False)

    def __post_init__(self) -> None:
        if isinstance(self.k, bool) or not isinstance(self.k, Integral) or self.k < 1:
            raise UsageError(f"k must be a whole number from 1 up, not {self.k!r}")
        if not isinstance(self.min_score, Real) or not math.isfinite(self.min_score) or not 0 <= self.min_score <= 1:
            raise UsageError(f"the minimum score must lie between 0 and 1, unlike {self.min_score!r}")
        if self.group_by is not None and not isinstance(self.group_by, str):
            raise UsageError("group_by takes the name of one field")
        self.name, self.describe = _words("name", self.name), _words("describe", self.describe)
        if self.id is not None and not isinstance(self.id, str):
            raise UsageError(f"an id is text, unlike {self.id!r}")
        ids = None if self.among is None else tuple(self.among)
        if isinstance(self.among, str) or not all(isinstance(id, str) for id in ids or ()):
            raise UsageError("among takes a list of ids")
        if self.crop is not None:
            try:
                x, y, width, height = map(round, self.crop)
            except (TypeError, ValueError, OverflowError):
                raise UsageError(f"a crop is four numbers, x, y, width and height, not {self.crop!r}") from None
            self.crop = x, y, width, height
        self.k, self.min_score, self.among = int(self.k), float(self.min_score), ids
        self.ensemble, self.conditions = resolve(self.preset), conditions(self.where)

    @cached_property
    def key(self) -> bytes:
        """The same for requests that give a described query the same hits."""
        options = (self.k, self.ensemble.key, self.conditions, self.min_score, self.group_by, self.among, self.partial)
        more = (bool(self.fold_copies), self.name, self.describe, self.id)
        return hashlib.sha256(ascii((__version__, options, more)).encode()).digest()


def _words(option: str, text: object) -> str | None:
    if text is None:
        return None
    if not isinstance(text, str) or len(text) > LONGEST_NAME:
        raise UsageError(f"{option} takes text of at most {LONGEST_NAME} characters")
    if not any(map(str.isalnum, text)):
        raise UsageError(f"{option} needs a letter or a digit, and {text!r} has none")
    return " ".join(text.split())
