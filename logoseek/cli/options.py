"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

import typer

IndexPath = Annotated[Path, typer.Argument(metavar="INDEX", help="The index's folder.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Worker processes. [default: one for each core]")]
Preset = Annotated[
    str, typer.Option(metavar="NAME", help="default, clearance, deep, shape, colour, cyganek, neumann, or a TOML file.")
]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to search; auto takes a GPU that works.")]
Summary = Annotated[Literal["table", "json"], typer.Option("--format", help="How to print the answer.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="For a sharded index: the HOST:PORT of Ray's head, or local.")
]
Filter = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD=VALUE", help="Only marks that pass: class=9,42 status!=dead filed>=2001-01-01."),
]
CropText = Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Use this part of each query, in pixels.")]
Meta = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of details: CSV, TSV, JSON Lines or xlsx.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="HEADER=KIND", help="What a column holds: file, id, text, list, dmy, mdy, point, comma."),
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The table's text encoding.")]
