"""The forms in which `search` and `find` print their answers."""

from __future__ import annotations

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from logoseek.cli.terminal import print_columns
from logoseek.results import SIMILAR_SCORE, Grounds, Hit
from logoseek.words import plain, pose_words

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.ingest import Answer

DETAILS_WIDTH = 70
CSV_COLUMNS = ("query", "rank", "id", "score", "verdict", "degrees", "mirrored", "query_box", "mark_box", "error")
CLOSE_LOOK_COLUMNS = ("relation", "differences", "copies")
"""These come last, after the metadata."""
GROUNDS_COLUMNS = ("look", "words", "figure", "query_words", "mark_words", "figures")


def write_table(answers: Iterable[Answer], index: Index, *, boxes: bool = False) -> None:
    gap = ""
    for answer in answers:
        if answer.error is not None:
            continue
        print(gap + plain(answer.query) + (f" ({answer.caveat})" if answer.caveat else ""))
        gap = "\n"
        print_hits(answer.hits, boxes=boxes)


def print_hits(hits: Sequence[Hit], *, boxes: bool = False) -> None:
    """A column with nothing to say is left out."""
    rows = [
        {
            "#": rank,
            "score": f"{hit.score:.3f}" if hit.members or hit.grounds else "",
            "verdict": hit.verdict if hit.members or hit.grounds else "",
            "relation": hit.relation or "",
            "id": hit.id + (f" (+{len(hit.copies)})" if hit.copies else ""),
            "x,y,w,h": _box(hit.query_box) * boxes,
            "pose": pose_words(hit.pose) if hit.members and (not hit.grounds or hit.relation != "other") else "",
            "grounds": grounds_words(hit.grounds) if hit.grounds else "",
            "details": _details(hit.meta),
        }
        for rank, hit in enumerate(hits, 1)
    ]
    header = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    print_columns([header, *([row[name] for name in header] for row in rows)] if rows else [("no hits",)], indent="  ")


def grounds_words(grounds: Grounds) -> str:
    """Those that are reasons for the hit, or else the strongest."""
    said = {
        f"look {grounds.look:.2f}": grounds.look,
        f"words {grounds.words:.2f} ({grounds.query_words} ~ {grounds.mark_words})": grounds.words,
        f"figure {grounds.figure:.2f}" + f" ({', '.join(grounds.figures)})" * bool(grounds.figures): grounds.figure,
    }
    least = min(SIMILAR_SCORE, max(said.values()))
    return "; ".join(text for text, score in said.items() if score and score >= least)


def _box(box: Iterable[int]) -> str:
    return ",".join(map(str, box))


def _details(meta: dict[str, Any]) -> str:
    text = ", ".join(f"{plain(field)}={plain(value)}" for field, value in meta.items())
    return text if len(text) <= DETAILS_WIDTH else text[: DETAILS_WIDTH - 3] + "..."


def write_jsonl(answers: Iterable[Answer], index: Index) -> None:
    for answer in answers:
        print(json.dumps(answer.to_json()))


def write_csv(answers: Iterable[Answer], index: Index, *, grounds: bool = False) -> None:
    """A row for each hit. A query with no hits, or with an error, still has a row."""
    fields, last = sorted(index.fields()), CLOSE_LOOK_COLUMNS + GROUNDS_COLUMNS * grounds
    table = csv_writer()
    table.writerow([*CSV_COLUMNS, *(csv_cell(f"meta.{field}") for field in fields), *last])
    for answer in answers:
        rows = [
            [
                *(answer.query, rank, hit.id, hit.score, hit.verdict, hit.pose.degrees, hit.pose.mirrored),
                *(" ".join(map(str, box)) for box in (hit.query_box, hit.mark_box)),
                *(None, *map(hit.meta.get, fields)),
                *(
                    hit.relation,
                    "; ".join(" ".join(map(str, box)) for box, _ in hit.differences),
                    "; ".join(hit.copies),
                ),
                *grounds_cells(hit) * grounds,
            ]
            for rank, hit in enumerate(answer.hits, 1)
        ]
        without_hits: list[Any] = [answer.query, *[None] * (len(CSV_COLUMNS) - 2), answer.error]
        without_hits += [None] * (len(fields) + len(last))
        table.writerows(map(csv_cell, row) for row in rows or [without_hits])


def grounds_cells(hit: Hit) -> list[Any]:
    cells = hit.grounds.to_json() | {"figures": "; ".join(hit.grounds.figures)} if hit.grounds else {}
    return [cells.get(column) for column in GROUNDS_COLUMNS]


def csv_writer() -> Any:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    return csv.writer(sys.stdout, lineterminator="\n")


def csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if value is None or isinstance(value, int | float):
        return value
    text = plain(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


FORMATS: dict[str, Callable[[Iterable[Answer], Index], None]] = {
    "table": write_table,
    "jsonl": write_jsonl,
    "csv": write_csv,
}
