"""Checks of a member's options, and the settings that the papers' members have in common."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Integral, Real

from logoseek.errors import UsageError
from logoseek.indexer.member import Member

PAPER_SIDE = 256
QUICK_SIDE, CLOSE_SIDE = 48, 104
"""The sizes at which the default preset takes global shape, and single corners and components."""
LEAST_SIMILARITY = 1e-3
"""Keeps one member from vetoing a product."""


def check_ranges(member: Member, **ranges: tuple[float, float]) -> None:
    """Each named option must lie in its closed range, and be a whole number if the range's ends are."""
    for option, (low, high) in ranges.items():
        value = getattr(member, option)
        kind, words = (Integral, "a whole number") if isinstance(low, int) else (Real, "a number")
        if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) <= high:
            raise UsageError(f"{member.name}: {option} must be {words} from {low} to {high}, not {value!r}")


def check_choices(member: Member, **choices: Collection[object]) -> None:
    for option, allowed in choices.items():
        value = getattr(member, option)
        if value not in tuple(allowed):
            raise UsageError(f"{member.name}: {option} must be one of {', '.join(map(str, allowed))}, not {value!r}")
