"""`logoseek search`."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from logoseek.cli.formats import FORMATS
from logoseek.cli.opening import open_index
from logoseek.cli.options import Device, IndexPath, Jobs, Preset, Ray
from logoseek.cli.reports import write_search_report
from logoseek.cli.status import finish
from logoseek.cli.terminal import Progress, say
from logoseek.errors import UsageError
from logoseek.words import counted

if TYPE_CHECKING:
    from logoseek.ingest import Answer

FORMAT_NAMES = (*FORMATS, "html")


def search(
    index: IndexPath,
    queries: Annotated[list[str], typer.Argument(metavar="QUERY", help="Picture files, or folders of them.")],
    k: Annotated[int, typer.Option("-k", min=1, metavar="N", help="Hits for each query.")] = 10,
    format: Annotated[str, typer.Option(metavar="|".join(FORMAT_NAMES), help="How to print the hits.")] = "table",
    preset: Preset = "default",
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Only marks that pass: class=9,42 status!=dead filed>=2001-01-01."),
    ] = None,
    group_by: Annotated[str | None, typer.Option(metavar="FIELD", help="Only the best hit for each value.")] = None,
    crop: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Use this part of each query, in pixels.")] = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, metavar="S", help="Leave out hits below this.")] = 0.0,
    device: Device = "auto",
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor write cached results.")] = False,
    jobs: Jobs = None,
    ray: Ray = None,
    partial: Annotated[bool, typer.Option("--partial", help="Answer, and say so, while some shards are away.")] = False,
) -> None:
    """Find the marks that look most like each query."""
    from logoseek.ingest import Report, search_files
    from logoseek.where import parse_where

    if format not in FORMAT_NAMES:
        raise UsageError(f"there is no format {format!r}; the formats are {', '.join(FORMAT_NAMES)}")
    if partial and format not in ("table", "jsonl"):
        raise UsageError("--partial needs a format that can mark an answer as partial: table or jsonl")
    box = _parse_crop(crop) if crop is not None else None
    conditions = parse_where(where) if where else None
    report = Report()
    tally: Counter[str] = Counter()
    with Progress() as progress, open_index(index, progress, ray=ray, device=device, cache=not no_cache) as marks:
        answers = search_files(
            marks,
            queries,
            k,
            preset=preset,
            where=conditions,
            group_by=group_by,
            crop=box,
            min_score=min_score,
            partial=partial,
            jobs=jobs,
            progress=progress,
            report=report,
        )
        first = next(answers, None)  # a wrong option stops the search here, before a format prints its heading
        warnings = marks.filter_warnings(conditions)
        for warning in warnings:
            say(warning)
        if first is not None:
            answers = _tallied(itertools.chain([first], answers), tally)
            if format == "html":
                write_search_report(answers, marks, preset, conditions, group_by, box, min_score, warnings)
            else:
                FORMATS[format](answers, marks)
    if report.passed_over:
        say(f"{counted(report.passed_over, 'file')} passed over (not pictures)")
    if first is None:
        raise UsageError("found no pictures to search with")
    finish(done=tally["done"], failed=tally["failed"] + tally["partial"])


def _parse_crop(text: str) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise UsageError(f"--crop takes four whole numbers, X,Y,W,H, not {text!r}") from None
    if width < 1 or height < 1:
        raise UsageError("--crop needs a width and a height of at least one pixel")
    return x, y, width, height


def _tallied(answers: "Iterable[Answer]", tally: Counter[str]) -> "Iterator[Answer]":
    for answer in answers:
        tally["done" if answer.error is None else "failed"] += 1
        if answer.error is not None:
            say(f"{answer.query}: {answer.error}")
        elif answer.caveat:
            tally["partial"] += 1
            say(f"{answer.query}: {answer.caveat}")
        yield answer
