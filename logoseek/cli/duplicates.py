"""`logoseek duplicates`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from logoseek.cli.formats import write_csv, write_table
from logoseek.cli.opening import open_index
from logoseek.cli.options import Device, IndexPath, Jobs, Ray
from logoseek.cli.reports import write_html
from logoseek.cli.terminal import Progress, say
from logoseek.results import MATCH_SCORE
from logoseek.words import counted

if TYPE_CHECKING:
    from logoseek.duplicates import Group


def duplicates(
    index: IndexPath,
    format: Annotated[
        Literal["table", "jsonl", "csv", "html"], typer.Option(help="How to print the groups.")
    ] = "table",
    min_score: Annotated[float, typer.Option(min=0, max=1, metavar="S", help="What a copy must score.")] = MATCH_SCORE,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Search with every mark, to find turned and mirrored copies too.")
    ] = False,
    device: Device = "auto",
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Group the copies and near-copies within an index. Nothing is removed."""
    from logoseek.duplicates import find_duplicates
    from logoseek.ingest import Answer
    from logoseek.report import duplicates_report

    tally: Counter[str] = Counter()
    with Progress() as progress, open_index(index, progress, ray=ray, device=device, readonly=True) as marks:
        found = find_duplicates(marks, min_score=min_score, thorough=thorough, jobs=jobs, progress=progress)
        groups = _tallied(found, tally)
        if format == "jsonl":
            for group in groups:
                print(json.dumps(group.to_json()))
        elif format == "html":
            write_html(duplicates_report(marks, groups, {"Least score": min_score}))
        else:
            write = write_csv if format == "csv" else write_table
            write((Answer(group.id, group.copies) for group in groups), marks)
        say(f"{counted(tally['groups'], 'group')}, holding {tally['marks']:,} of {counted(len(marks), 'mark')}.")


def _tallied(groups: "Iterable[Group]", tally: Counter[str]) -> "Iterator[Group]":
    for group in groups:
        tally.update(groups=1, marks=len(group.ids))
        yield group
