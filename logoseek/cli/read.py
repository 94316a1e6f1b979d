"""`logoseek read`."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from logoseek.cli.formats import csv_cell, csv_writer
from logoseek.cli.opening import open_index
from logoseek.cli.options import CropText, Ray
from logoseek.cli.search import parse_crop
from logoseek.cli.status import finish
from logoseek.cli.terminal import Progress, print_columns, say
from logoseek.errors import PictureError, UnknownMark
from logoseek.results import Reading
from logoseek.words import plain


def read(
    marks: Annotated[list[str], typer.Argument(metavar="PICTURE...", help="Picture files or, with --index, ids.")],
    index: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Read marks that this index holds.")] = None,
    format: Annotated[Literal["table", "jsonl", "csv"], typer.Option(help="How to print the readings.")] = "table",
    crop: CropText = None,
    ray: Ray = None,
) -> None:
    """Show each mark's lettering and figures, with suggested Vienna codes."""
    table, done = csv_writer(), 0
    for mark, reading in _readings(marks, index, crop, ray):
        if format == "jsonl":
            print(json.dumps({"query": mark, **reading.to_json()}))
        elif format == "csv":
            names, codes = ("; ".join(str(figure[part]) for figure in reading.figures) for part in (0, 1))
            table.writerows([("query", "lettering", "figures", "vienna")] * (not done))
            table.writerow(map(csv_cell, (mark, reading.lettering, names, codes)))
        else:
            print("\n" * bool(done) + plain(mark))
            figures = [(vienna, f"{name} ({score:.2f})") for name, vienna, score in reading.figures]
            print_columns(
                [("lettering", reading.lettering or "none"), *(figures or [("figures", "none")])], indent="  "
            )
        done += 1
    finish(done=done, failed=len(marks) - done)


def _readings(
    marks: list[str], folder: Path | None, crop: str | None, ray: str | None
) -> Iterator[tuple[str, Reading]]:
    from logoseek.query.clearance import reading

    box = parse_crop(crop)
    with (
        Progress() as progress,
        open_index(folder, progress, ray=ray, readonly=True) if folder else nullcontext() as index,
    ):
        for mark in marks:
            try:
                yield mark, reading.read(index.get(mark).picture if index is not None else mark, crop=box)
            except (PictureError, UnknownMark) as error:
                say(f"{mark}: {error}")
