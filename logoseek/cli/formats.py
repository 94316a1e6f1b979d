"""The forms in which `search` and `find` print their answers."""

from __future__ import annotations

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from logoseek.cli.terminal import print_columns
from logoseek.words import plain, pose_words

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.ingest import Answer

DETAILS_WIDTH = 70
CSV_COLUMNS = ("query", "rank", "id", "score", "verdict", "degrees", "mirrored", "query_box", "mark_box", "error")
CLOSE_LOOK_COLUMNS = ("relation", "differences", "copies")
"""These come last, after the metadata."""


def write_table(answers: Iterable[Answer], index: Index, *, boxes: bool = False) -> None:
    gap = ""
    for answer in answers:
        if answer.error is not None:
            continue
        print(gap + plain(answer.query) + (f" ({answer.caveat})" if answer.caveat else ""))
        gap = "\n"
        rows = [
            (
                rank,
                f"{hit.score:.3f}",
                hit.verdict,
                hit.relation or "",
                hit.id + (f" (+{len(hit.copies)})" if hit.copies else ""),
                *[_box(hit.query_box)] * boxes,
                pose_words(hit.pose),
                _details(hit.meta),
            )
            for rank, hit in enumerate(answer.hits, 1)
        ]
        details = "details" if any(row[-1] for row in rows) else ""
        header = ("#", "score", "verdict", "relation", "id", *["x,y,w,h"] * boxes, "pose", details)
        print_columns([header, *rows] if rows else [("no hits",)], indent="  ")


def _box(box: Iterable[int]) -> str:
    return ",".join(map(str, box))


def _details(meta: dict[str, Any]) -> str:
    text = ", ".join(f"{plain(field)}={plain(value)}" for field, value in meta.items())
    return text if len(text) <= DETAILS_WIDTH else text[: DETAILS_WIDTH - 3] + "..."


def write_jsonl(answers: Iterable[Answer], index: Index) -> None:
    for answer in answers:
        print(json.dumps(answer.to_json()))


def write_csv(answers: Iterable[Answer], index: Index) -> None:
    """A row for each hit. A query with no hits, or with an error, still has a row."""
    fields = sorted(index.fields())
    table = csv_writer()
    table.writerow([*CSV_COLUMNS, *(csv_cell(f"meta.{field}") for field in fields), *CLOSE_LOOK_COLUMNS])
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
            ]
            for rank, hit in enumerate(answer.hits, 1)
        ]
        without_hits: list[Any] = [answer.query, *[None] * (len(CSV_COLUMNS) - 2), answer.error]
        without_hits += [None] * (len(fields) + len(CLOSE_LOOK_COLUMNS))
        table.writerows(map(csv_cell, row) for row in rows or [without_hits])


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
