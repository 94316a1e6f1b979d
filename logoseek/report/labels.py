"""What a report and the page call marks and files. A reader is shown names, and nobody's folders."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from logoseek.indexer.decode.sniff import EXTENSIONS
from logoseek.names import name_fields, name_of

_FILE = re.compile(rf"({'|'.join(map(re.escape, sorted(EXTENSIONS)))})(?:#page=(\d+))?\Z", re.IGNORECASE)
_ROOTED = re.compile(r"(?:~|\.\.?|[a-z]:|file:)?[/\\]+[^/\\\s][^/\\]*[/\\]|(?:~|[a-z]:)[/\\]", re.IGNORECASE)
_WEB = re.compile(r"https?://", re.IGNORECASE)


def is_path(text: str) -> bool:
    """A registration number such as 2027/114 is no path, and nor is a web address."""
    return not _WEB.match(text) and bool(_FILE.search(text) or _ROOTED.match(text))


def without_folders(value: Any) -> Any:
    """A value with each path in it cut down to the file's name."""
    if isinstance(value, Mapping):
        return {name: without_folders(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_folders(each) for each in value]
    return re.split(r"[/\\]", value.rstrip("/\\"))[-1] if isinstance(value, str) and is_path(value) else value


def title_of(id: str, meta: Mapping[str, Any]) -> str:
    """The mark's name, or else its file's stem, or else its id."""
    stem = _FILE.sub(lambda found: f", page {found[2]}" if found[2] else "", without_folders(id))
    return name_of(meta) or (stem if is_path(id) and stem else id)


def other_fields(meta: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that say more than the mark's title does."""
    said = [field for field in name_fields(meta) if meta[field] == name_of(meta)]
    return {field: value for field, value in meta.items() if field not in said}


def field_label(field: str) -> str:
    words = field.replace("_", " ")
    return words[:1].upper() + words[1:]
