"""Find logos and trademarks by their picture."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from logoseek.errors import DeviceError, LogoseekError, PictureError, ShardsAway, StoreError, UnknownMark, UsageError
from logoseek.results import Box, Comparison, Difference, Figure, Grounds, Hit, PartialHits, Pose, Reading
from logoseek.store.marks import Added, Mark, NewMark, Record

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.query.clearance.reading import read
    from logoseek.query.compare import compare

__version__ = "0.2.0"
__all__ = [
    "Added",
    "Box",
    "Comparison",
    "DeviceError",
    "Difference",
    "Figure",
    "Grounds",
    "Hit",
    "Index",
    "LogoseekError",
    "Mark",
    "NewMark",
    "PartialHits",
    "PictureError",
    "Pose",
    "Reading",
    "Record",
    "ShardsAway",
    "StoreError",
    "UnknownMark",
    "UsageError",
    "compare",
    "read",
]

_LAZY = {"Index": "logoseek.index", "compare": "logoseek.query.compare", "read": "logoseek.query.clearance.reading"}


def __getattr__(name: str) -> Any:
    """Load the numerical libraries on first use, so that importing the package is quick."""
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
