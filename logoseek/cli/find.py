"""`logoseek find`."""

from functools import partial
from typing import Annotated

import typer

from logoseek.cli.formats import FORMATS, write_table
from logoseek.cli.opening import open_index
from logoseek.cli.options import CropText, Device, Filter, IndexPath, Jobs, Preset, Ray
from logoseek.cli.reports import write_find_report
from logoseek.cli.search import FORMAT_NAMES, check_format, conclude, parse_crop, print_answers
from logoseek.cli.terminal import Progress
from logoseek.results import MATCH_SCORE


def find(
    index: IndexPath,
    pictures: Annotated[list[str], typer.Argument(metavar="PICTURE", help="Picture files, or folders of them.")],
    format: Annotated[str, typer.Option(metavar="|".join(FORMAT_NAMES), help="How to print the hits.")] = "table",
    preset: Preset = "default",
    where: Filter = None,
    crop: CropText = None,
    min_score: Annotated[
        float, typer.Option(min=0, max=1, metavar="S", help="Leave out hits below this; lower it to see doubtful ones.")
    ] = MATCH_SCORE,
    device: Device = "auto",
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Find where marks occur in screenshots, pages and photographs."""
    from logoseek.ingest import Report, find_files
    from logoseek.where import parse_where

    check_format(format)
    conditions, report = parse_where(where) if where else None, Report()
    options: dict = {"preset": preset, "where": conditions, "crop": parse_crop(crop), "min_score": min_score}
    formats = FORMATS | {"table": partial(write_table, boxes=True)}
    with Progress() as progress, open_index(index, progress, ray=ray, device=device, cache=False) as marks:
        answers = find_files(marks, pictures, jobs=jobs, progress=progress, report=report, **options)
        tally = print_answers(answers, marks, format, conditions, partial(write_find_report, **options), formats)
    conclude(report, tally)
