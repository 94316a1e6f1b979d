"""A mark's name, as its register's table gives it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

LONGEST_NAME = 500
"""Characters. Registers hold slogans of a few hundred, and anything longer is cut."""

_FIELDS = (
    *("verbalelement", "verbalelements", "markverbalelementtext", "wordelement", "wordelements"),
    *("literalelement", "literalelements", "markliteralelements", "markidentification", "marktext"),
    *("wordmark", "markname", "trademarkname", "trademark", "mark", "name", "brandname", "brand"),
)
"""The fields that hold a name, the most telling first, without their case and whatever stands between their words."""
_RANKS = {field: rank for rank, field in enumerate(_FIELDS)}
_PICTURE_FILE = re.compile(r"\S\.(?:svgz?|png|jpe?g|gif|webp|tiff?|bmp|ico|avif|heic|pdf|psd|eps)$", re.IGNORECASE)


def name_of(meta: Mapping[str, Any]) -> str | None:
    """The words of a mark, from a field such as `name`, `Trade mark` or `verbal_element`, on one line.

    Fields such as `owner_name` and `file_name` are not its name, and nor is a value that names a picture file.
    """
    for field in name_fields(meta):
        name = " ".join(_text(meta[field])[: 2 * LONGEST_NAME].split())[:LONGEST_NAME]
        if name and not _PICTURE_FILE.search(name):
            return name
    return None


def name_fields(fields: Iterable[str]) -> list[str]:
    """Those of these fields that may hold a name, in the order in which `name_of` tries them."""
    return sorted((field for field in fields if _rank(field) >= 0), key=_rank)


@lru_cache(maxsize=1024)
def _rank(field: str) -> int:
    return _RANKS.get("".join(filter(str.isalnum, field.casefold())), -1)


def _text(value: Any) -> str:
    """A table stores the name 4711 as a number, and may list a mark's words."""
    if isinstance(value, list | tuple):
        return " ".join(_text(item) for item in value[:LONGEST_NAME] if not isinstance(item, list | tuple))
    return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else ""
