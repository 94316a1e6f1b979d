"""`logoseek search`."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from logoseek.cli.formats import FORMATS, write_csv
from logoseek.cli.opening import open_index
from logoseek.cli.options import CropText, Device, Filter, IndexPath, Jobs, Preset, Ray
from logoseek.cli.reports import write_search_report
from logoseek.cli.status import finish
from logoseek.cli.terminal import Progress, say
from logoseek.errors import PictureError, UsageError
from logoseek.words import counted

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.ingest import Answer, Report
    from logoseek.where import Where

FORMAT_NAMES = (*FORMATS, "html")
MOST_REREAD = 3
"""So many queries with no match are read again, to see whether they are whole pages."""


def search(
    index: IndexPath,
    queries: Annotated[
        list[str] | None, typer.Argument(metavar="[QUERY]...", help="Picture files, or folders of them.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="Words, compared by spelling and sound.")] = None,
    describe: Annotated[str | None, typer.Option(metavar="TEXT", help="A figure, such as 'a rampant lion'.")] = None,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="A stored mark, left out of the hits.")] = None,
    k: Annotated[int, typer.Option("-k", min=1, metavar="N", help="Hits for each query.")] = 10,
    format: Annotated[str, typer.Option(metavar="|".join(FORMAT_NAMES), help="How to print the hits.")] = "table",
    preset: Preset = "default",
    where: Filter = None,
    group_by: Annotated[str | None, typer.Option(metavar="FIELD", help="Only the best hit for each value.")] = None,
    fold_copies: Annotated[bool, typer.Option("--fold-copies", help="One hit for all copies of a mark.")] = False,
    crop: CropText = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, metavar="S", help="Leave out hits below this.")] = 0.0,
    device: Device = "auto",
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor write cached results.")] = False,
    jobs: Jobs = None,
    ray: Ray = None,
    partial: Annotated[bool, typer.Option("--partial", help="Answer, and say so, while some shards are away.")] = False,
) -> None:
    """Find the marks that are most like each picture, a name, a description or a stored mark.

    With only --where, list the first k marks that pass.
    """
    from logoseek.ingest import Answer, Report, search_files
    from logoseek.where import parse_where

    check_format(format)
    if partial and format not in ("table", "jsonl"):
        raise UsageError("--partial needs a format that can mark an answer as partial: table or jsonl")
    if not (queries or where or any(each is not None for each in (name, describe, id))):
        raise UsageError("give a picture, --name, --describe, --id or --where")
    if crop and not queries and id is None:
        raise UsageError("--crop needs a picture")
    box = parse_crop(crop)
    conditions = parse_where(where) if where else None
    report = Report()
    with Progress() as progress, open_index(index, progress, ray=ray, device=device, cache=not no_cache) as marks:
        shown: dict[str, Any] = {
            "preset": preset,
            "where": conditions,
            "group_by": group_by,
            "crop": box,
            "min_score": min_score,
        }
        shown |= {"name": name, "describe": describe, "id": id}
        options: dict[str, Any] = shown | {"fold_copies": fold_copies, "partial": partial}
        if queries:
            answers = search_files(marks, queries, k, jobs=jobs, progress=progress, report=report, **options)
            answers = answers if box else _hinting(answers)
        else:
            label = ", ".join(filter(None, (id, name, describe))) or " ".join(where or ())
            answers = iter([Answer(label, marks.search(None, k, **options))])
        grounds = bool(name or describe or preset == "clearance")
        formats = FORMATS | {"csv": functools.partial(write_csv, grounds=grounds)}
        html = functools.partial(write_search_report, **shown)
        tally = print_answers(answers, marks, format, conditions, html, formats)
        if not (queries or id or name or describe) and (total := marks.browse(conditions, limit=0).total) > k:
            say(f"These are the first {k:,} of {counted(total, 'mark')}. A larger -k lists more.")
    conclude(report, tally)


def check_format(format: str) -> None:
    if format not in FORMAT_NAMES:
        raise UsageError(f"there is no format {format!r}; the formats are {', '.join(FORMAT_NAMES)}")


def print_answers(
    answers: "Iterator[Answer]",
    marks: "Index",
    format: str,
    where: "Where | None",
    html: Callable[..., None],
    formats: Mapping[str, Callable[..., None]] = FORMATS,
) -> Counter[str]:
    """Returns how many answers were done, failed and partial."""
    tally: Counter[str] = Counter()
    first = next(answers, None)  # a wrong option stops the search here, before a format prints its heading
    warnings = marks.filter_warnings(where)
    for warning in warnings:
        say(warning)
    if first is not None:
        write = functools.partial(html, warnings=warnings) if format == "html" else formats[format]
        write(_tallied(itertools.chain([first], answers), tally), marks)
    return tally


def conclude(report: "Report", tally: Counter[str]) -> None:
    if report.passed_over:
        say(f"{counted(report.passed_over, 'file')} passed over (not pictures)")
    if not tally:
        raise UsageError("found no pictures to search with")
    finish(done=tally["done"], failed=tally["failed"] + tally["partial"])


def parse_crop(text: str | None) -> tuple[int, int, int, int] | None:
    if text is None:
        return None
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


def _hinting(answers: "Iterator[Answer]") -> "Iterator[Answer]":
    from logoseek.indexer.picture import Picture
    from logoseek.query.find.hint import has_match, looks_whole

    left = MOST_REREAD
    for answer in answers:
        yield answer
        if left and answer.path and answer.error is None and not has_match(answer.hits):
            left -= 1
            with suppress(PictureError):
                if looks_whole(Picture.read(answer.path, page=answer.page)):
                    left = 0
                    say(f"{answer.query} looks like a whole page. To look for marks inside it, try `logoseek find`.")
