"""Hits that a search gave earlier, read back, with the author's choice of them and notes."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, get_args

from logoseek.errors import UsageError
from logoseek.results import Hit, Relation, Verdict

FARTHEST = 1e9
RANKS = re.compile(r"([1-9]\d{0,8})(?:-([1-9]\d{0,8}))?", re.ASCII)

Test = Callable[[int, Hit], bool]
"""Of a hit's rank, from 1, and the hit."""


@dataclass(frozen=True)
class Saved:
    """One line of `--format jsonl`."""

    query: str
    hits: list[Hit]
    notes: dict[int, str]
    found: int
    error: str | None = None
    missing_shards: tuple[str, ...] = ()


def saved_hits(items: Sequence[Any]) -> tuple[list[Hit], dict[int, str]]:
    """Hits and their notes, from JSON that a search wrote and that a user may have edited since."""
    hits = []
    for rank, fields in enumerate(items, 1):
        try:
            hits.append(Hit.from_json({name: value for name, value in fields.items() if name != "note"}))
            sound = _is_sound(hits[-1], fields)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            sound = False
        if not sound:
            raise UsageError(f"hit {rank} is not as a search gives it; only a `note` of text may be added")
    return hits, {place: fields["note"] for place, fields in enumerate(items) if fields.get("note")}


def _is_sound(hit: Hit, fields: dict[str, Any]) -> bool:
    grounds = fields.get("grounds") or {}
    boxes = [hit.query_box, hit.mark_box, *(box for difference in hit.differences for box in difference)]
    numbers = [hit.pose.degrees, *hit.transform, *hit.members.values(), *(n for box in boxes for n in box)]
    numbers += [grounds[name] for name in ("look", "words", "figure") if grounds]
    texts = [hit.id, fields.get("note") or "", *hit.copies, *grounds.get("figures", ())]
    return (
        all(isinstance(text, str) for text in texts)
        and all(math.fabs(number) < FARTHEST for number in numbers)
        and isinstance(hit.meta, dict)
        and 0 <= hit.score <= 1
        and hit.verdict in get_args(Verdict)
        and hit.relation in (None, *get_args(Relation))
        and len(hit.transform) == 6
    )


def read_saved(file: BinaryIO) -> list[Saved]:
    data, saved = file.read(), []
    text = data.decode(json.detect_encoding(data), "replace")  # PowerShell redirects output as UTF-16.
    for number, line in enumerate(text.split("\n"), 1):
        try:
            saved += [_saved(json.loads(line))] if line.strip() else []
        except UsageError as error:
            raise UsageError(f"line {number} of the results: {error}") from None
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise UsageError(f"line {number} of the results is not what --format jsonl prints") from None
    if not saved:
        raise UsageError("the results are empty")
    return saved


def _saved(fields: dict[str, Any]) -> Saved:
    if "error" in fields:
        return Saved(str(fields["query"]), [], {}, 0, str(fields["error"]))
    hits, notes = saved_hits(fields["hits"])
    return Saved(str(fields["query"]), hits, notes, len(hits), None, tuple(map(str, fields.get("missing_shards", ()))))


def chosen(saved: Sequence[Saved], picks: Sequence[str], notes: Sequence[str]) -> list[Saved]:
    """Apply picks such as `1,3-5` or `id:acme`, and notes such as `2=Text` or `id:acme=Text`. Ranks are as saved."""
    keys = [key for pick in picks for key in ([pick] if pick.startswith("id:") else pick.split(","))]
    wanted = [_test(saved, key.strip()) for key in keys]
    written = [_note(saved, note) for note in notes]
    used, results = set[str](), []
    for each in saved:
        kept = [(n, hit) for n, hit in enumerate(each.hits, 1) if not picks or any(test(n, hit) for test in wanted)]
        texts = {}
        for place, (rank, hit) in enumerate(kept):
            added = [(key, text) for key, test, text in written if test(rank, hit)]
            used.update(key for key, _ in added)
            texts[place] = "\n".join(filter(None, [each.notes.get(rank - 1), *(text for _, text in added)]))
        results.append(replace(each, hits=[hit for _, hit in kept], notes=texts))
    if unused := [key for key, _, _ in written if key not in used]:
        raise UsageError(f"there is a note on {unused[0]}, which is not among the hits that were picked")
    return results


def _test(saved: Sequence[Saved], key: str) -> Test:
    if key.startswith("id:"):
        if not any(hit.id == key[3:] for each in saved for hit in each.hits):
            raise UsageError(f"no saved hit has the id {key[3:]!r}")
        return lambda _, hit: hit.id == key[3:]
    if not (ranks := RANKS.fullmatch(key)) or int(ranks[1]) > int(ranks[2] or ranks[1]):
        raise UsageError(f"{key!r} names no hit; write a rank such as 2, a range such as 3-5, or id:ID")
    first, last, most = int(ranks[1]), int(ranks[2] or ranks[1]), max(len(each.hits) for each in saved)
    if first > most:
        raise UsageError(f"there is no hit {first}; the results have {most}")
    return lambda rank, _: first <= rank <= last


def _note(saved: Sequence[Saved], note: str) -> tuple[str, Test, str]:
    """An id may itself hold an equals sign."""
    ids = (f"id:{hit.id}" for each in saved for hit in each.hits if note.startswith(f"id:{hit.id}="))
    key = max(ids, key=len, default=note.partition("=")[0])
    if key == note:
        raise UsageError(f"{note!r} is not a note; write RANK=TEXT or id:ID=TEXT")
    test = _test(saved, key)
    if len(saved) > 1 and not key.startswith("id:"):
        raise UsageError("the results have several queries, so a note must name its hit by id, as id:ID=TEXT")
    return key, test, note[len(key) + 1 :]
