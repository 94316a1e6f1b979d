"""Marks as search engines' documents: a mapping that fits their metadata, and bulk NDJSON with shortlist vectors."""

from __future__ import annotations

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from logoseek.errors import UsageError
from logoseek.store.marks import Progress, no_progress
from logoseek.where.values import Kind, Value

if TYPE_CHECKING:
    from logoseek.index import Index

FILE_BYTES = 8 << 20
"""A bulk file ends once it is this long. The engines refuse requests of more than 100 MB."""
LONGEST_ID_BYTES = 512
DECIMALS = 5
TEXT = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}


class Mapping:
    """Learns each field's type from every value. An engine would guess from the first, and refuse marks that differ."""

    def __init__(self) -> None:
        self._types: dict[str, set[str]] = defaultdict(set)

    def learn(self, meta: dict[str, Any]) -> None:
        for field, value in _fields(meta).items():
            self._types[field].update(_types(value))

    def properties(self) -> dict[str, Any]:
        fields = {field: _mapped(types) for field, types in sorted(self._types.items()) if types}
        return {"id": {"type": "keyword"}, "meta": {"dynamic": False, "properties": fields}}


def document(id: str, meta: dict[str, Any]) -> dict[str, Any]:
    return {"id": id, "meta": _fields(meta)}


def document_id(id: str) -> str:
    """The id itself, or a digest of one that the engines would not take as `_id`."""
    exact = id.encode(errors="surrogatepass")
    return id if len(exact) <= LONGEST_ID_BYTES and id.isprintable() else hashlib.sha256(exact).hexdigest()


def export_ndjson(index: Index, folder: str | os.PathLike[str], *, progress: Progress = no_progress) -> int:
    """Write `bulk-N.ndjson` files and then a mapping for each engine, and return the number of marks."""
    from logoseek import signatures

    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder, and an export never writes over anything")
    folder.mkdir(parents=True, exist_ok=True)
    mapping, count, total, files, size = Mapping(), 0, len(index), 0, 0
    lines: list[str] = []

    def flush() -> None:
        (folder / f"bulk-{files:05}.ndjson").write_text("".join(lines))
        lines.clear()

    for count, mark in enumerate(signatures.stored(index), 1):
        mapping.learn(mark.meta)
        parts = [{"vector": vector} for vector in mark.vectors.astype(float).round(DECIMALS).tolist()]
        for line in ({"index": {"_id": document_id(mark.id)}}, document(mark.id, mark.meta) | {"parts": parts}):
            lines.append(json.dumps(line, separators=(",", ":")) + "\n")
            size += len(lines[-1])
        if size >= FILE_BYTES:
            flush()
            files, size = files + 1, 0
        progress("Exporting", count, max(count, total))
    if lines:
        flush()
    for engine, body in _index_bodies(mapping, signatures.shortlist().dims).items():
        (folder / f"{engine}.json").write_text(json.dumps(body, indent=2) + "\n")
    return count


def _index_bodies(mapping: Mapping, dims: int) -> dict[str, dict[str, Any]]:
    def mappings(vector: dict[str, Any]) -> dict[str, Any]:
        parts = {"type": "nested", "properties": {"vector": vector}}
        return {"mappings": {"properties": mapping.properties() | {"parts": parts}}}

    knn = mappings({"type": "knn_vector", "dimension": dims, "space_type": "l2"})
    dense = mappings({"type": "dense_vector", "dims": dims, "index": True, "similarity": "l2_norm"})
    return {"opensearch": {"settings": {"index": {"knn": True}}, **knn}, "elasticsearch": dense}


def _fields(meta: dict[str, Any]) -> dict[str, Any]:
    """The engines read a dot in a name as a step into an object, and refuse a blank name."""
    fields: dict[str, Any] = {}
    for field, value in meta.items():
        name = field.replace(".", "_").strip() or "_"
        while name in fields or (name != field and name in meta):
            name += "_"
        fields[name] = value
    return fields


def _types(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _types(item)
    elif isinstance(value, bool | dict):
        yield "boolean" if isinstance(value, bool) else "object"
    elif isinstance(value, int | float):
        yield "long" if isinstance(value, int) and abs(value) < 1 << 63 else "double"
    elif value is not None:
        seen = Value.of(value)
        yield "date" if seen.kind is Kind.DATE and seen.text == value else "text"


def _mapped(types: set[str]) -> dict[str, Any]:
    if "object" in types:
        return {"type": "object", "enabled": False}
    if types == {"long", "double"}:
        return {"type": "double"}
    return TEXT if "text" in types or len(types) > 1 else {"type": next(iter(types))}
