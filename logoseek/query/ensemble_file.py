"""Reads an ensemble from TOML. docs/ensembles.md gives the form."""

from __future__ import annotations

import pkgutil
import tomllib
from pathlib import Path
from typing import Any

from logoseek.errors import UsageError
from logoseek.indexer.member import Member
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.members import MEMBERS


def read_ensemble(path: Path) -> Ensemble:
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        shortlists = [Shortlist(_weights(table.pop("members")), **table) for table in settings.pop("shortlist", [])]
        stages = [Stage(_weights(table.pop("members")), **table) for table in settings.pop("stage", [])]
        return Ensemble(settings.pop("name", path.stem), stages, shortlists, **settings)
    except KeyError as error:
        raise UsageError(f"{path}: {error} is missing") from None
    except (OSError, ValueError, TypeError, AttributeError, ImportError) as error:
        raise UsageError(f"{path}: {error}") from None


def _weights(entries: list[str | dict[str, Any]]) -> dict[Any, float]:
    weights = {}
    for entry in entries:
        options: dict[str, Any] = {"name": entry} if isinstance(entry, str) else dict(entry)
        weight = options.pop("weight", 1.0)
        options = {key: tuple(value) if isinstance(value, list) else value for key, value in options.items()}
        weights[_member_class(options.pop("name"))(**options)] = weight
    return weights


def _member_class(name: str) -> type[Member]:
    """A built-in member, or a user's own as `module:Class`."""
    found = pkgutil.resolve_name(name) if ":" in name else MEMBERS.get(name)
    if not (isinstance(found, type) and issubclass(found, Member)):
        raise UsageError(f"{name!r} is no member; there are {', '.join(MEMBERS)}, and your own as module:Class")
    return found
