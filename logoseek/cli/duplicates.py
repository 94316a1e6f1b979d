"""`logoseek duplicates`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from logoseek.cli.formats import csv_cell, csv_writer
from logoseek.cli.opening import open_index
from logoseek.cli.options import Device, IndexPath, Jobs, Ray
from logoseek.cli.reports import write_html
from logoseek.cli.terminal import Progress, print_columns, say
from logoseek.results import MATCH_SCORE
from logoseek.words import counted, file_words, plain

if TYPE_CHECKING:
    from logoseek.duplicates import Group

FILE_COLUMNS = ("format", "width", "height", "bytes", "vector", "identical_to", "path", "missing")


def duplicates(
    index: IndexPath,
    format: Annotated[
        Literal["table", "jsonl", "csv", "html"], typer.Option(help="How to print the groups.")
    ] = "table",
    min_score: Annotated[float, typer.Option(min=0, max=1, metavar="S", help="What a copy must score.")] = MATCH_SCORE,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Search with every mark, to find turned and mirrored copies too.")
    ] = False,
    families: Annotated[
        bool, typer.Option("--families", help="Also join variants and lockups of a mark. This includes --thorough.")
    ] = False,
    device: Device = "auto",
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Group the copies within an index, and say which file of each group to keep. Nothing is removed."""
    from logoseek.duplicates import find_duplicates
    from logoseek.report import duplicates_report

    tally: Counter[str] = Counter()
    with Progress() as progress, open_index(index, progress, ray=ray, device=device, readonly=True) as marks:
        found = find_duplicates(
            marks, min_score=min_score, thorough=thorough, families=families, jobs=jobs, progress=progress
        )
        groups = _tallied(found, tally)
        if format == "jsonl":
            for group in groups:
                print(json.dumps(group.to_json()))
        elif format == "html":
            sought = "Copies, variants and related marks" if families else "Copies, turned or not" if thorough else None
            scope = {"Looked for": sought or "Upright copies", "Lowest score accepted": min_score}
            write_html(duplicates_report(marks, groups, scope))
        elif format == "csv":
            _write_csv(groups, sorted(marks.fields()))
        else:
            _write_table(groups)
        say(f"{counted(tally['groups'], 'group')}, holding {tally['marks']:,} of {counted(len(marks), 'mark')}.")


def _write_table(groups: "Iterable[Group]") -> None:
    for number, group in enumerate(groups, 1):
        print("\n" * (number > 1) + f"Group {number}: keep {plain(group.keep)} ({group.why})")
        likenesses = [("", ""), *((f"{hit.score:.3f}", hit.relation) for hit in group.copies)]
        rows = zip(group.files, likenesses, strict=True)
        print_columns(
            [("keep" * (file.id == group.keep), file.id, *like, file_words(file)) for file, like in rows], indent="  "
        )


def _write_csv(groups: "Iterable[Group]", fields: list[str]) -> None:
    table = csv_writer()
    table.writerow(
        [
            "group",
            "id",
            "keep",
            "why",
            "score",
            "relation",
            *FILE_COLUMNS,
            *(csv_cell(f"meta.{name}") for name in fields),
        ]
    )
    for number, group in enumerate(groups, 1):
        marks = [(None, None, group.meta), *((hit.score, hit.relation, hit.meta) for hit in group.copies)]
        for file, (score, relation, meta) in zip(group.files, marks, strict=True):
            keep, facts = file.id == group.keep, [getattr(file, name) for name in FILE_COLUMNS]
            row = [number, file.id, keep, group.why * keep, score, relation, *facts, *map(meta.get, fields)]
            table.writerow(map(csv_cell, row))


def _tallied(groups: "Iterable[Group]", tally: Counter[str]) -> "Iterator[Group]":
    for group in groups:
        tally.update(groups=1, marks=len(group.ids))
        yield group
