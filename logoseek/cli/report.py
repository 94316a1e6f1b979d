"""`logoseek report`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import IndexPath, Ray
from logoseek.cli.reports import finding_of, write_html
from logoseek.cli.search import parse_crop
from logoseek.cli.terminal import Progress, say

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.indexer.picture import Crop
    from logoseek.report import Finding
    from logoseek.report.saved import Saved

PAGE = re.compile(r"(.+)#page=([1-9]\d{0,8})", re.DOTALL)


def report(
    index: IndexPath,
    results: Annotated[
        typer.FileBinaryRead,
        typer.Argument(metavar="RESULTS", help="What search or find printed with --format jsonl; - for a pipe."),
    ],
    pick: Annotated[
        list[str] | None, typer.Option(metavar="1,3-5|id:ID", help="Only these hits, by rank or by id.")
    ] = None,
    note: Annotated[list[str] | None, typer.Option(metavar="RANK=TEXT", help="A note on a hit; or id:ID=TEXT.")] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The report's heading.")] = None,
    matter: Annotated[str | None, typer.Option(metavar="TEXT", help="The client or the file's reference.")] = None,
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="Your comments, under the summary.")] = None,
    technical: Annotated[bool, typer.Option("--technical", help="Show paths, and each member's score.")] = False,
    find: Annotated[bool, typer.Option("--find", help="The results are of a find: box them on the picture.")] = False,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="The search's preset, for the scope.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="TERM", help="The search's filter, for the scope.")] = None,
    crop: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="The search's crop.")] = None,
    ray: Ray = None,
) -> None:
    """Print an HTML report of saved hits, with your choice of them and your notes. Nothing is searched again."""
    from logoseek.report import Cover, find_report, search_report, search_settings
    from logoseek.report.saved import chosen, read_saved
    from logoseek.where import parse_where

    box, conditions = parse_crop(crop), parse_where(where) if where else None
    saved = chosen(read_saved(results), pick or [], note or [])
    away = sorted({shard for each in saved for shard in each.missing_shards})
    with Progress() as progress, open_index(index, progress, ray=ray, readonly=True) as marks:
        settings = search_settings(preset and Path(preset).name, conditions, crop=box, index=marks)
        warnings = marks.filter_warnings(conditions) + ["part of the index could not be searched"] * bool(away)
        findings = (_finding(marks, each, box, find) for each in saved)
        write = find_report if find else search_report
        write_html(write(marks, findings, settings | {"Warning": warnings}, Cover(title, matter, comment, technical)))


def _finding(index: "Index", saved: "Saved", crop: "Crop | None", whole: bool) -> "Finding":
    """The saved query names a file, a page of one or a stored mark, or else it is the text that was searched for."""
    from logoseek.ingest import Answer
    from logoseek.report.finding import of_stored

    had_picture = any(hit.query_box.width for hit in saved.hits)
    paged = PAGE.fullmatch(saved.query)
    path, page = (paged[1], int(paged[2]) - 1) if paged else (saved.query, 0)
    answer = Answer(saved.query, saved.hits, saved.error, path if had_picture or not saved.hits else None, page)
    found = finding_of(answer, crop, whole=whole)
    if found.picture is None and found.error is None:
        if saved.query in index and answer.path:
            found = of_stored(index, saved.query, saved.hits)
        elif had_picture:
            say(f"{saved.query} cannot be read from here, so the report does not show it")
    return replace(found, notes=saved.notes, found=saved.found)
