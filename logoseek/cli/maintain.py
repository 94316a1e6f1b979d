"""`logoseek remove`, `info`, `check` and `prepare`."""

import json
from typing import Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import Device, IndexPath, Jobs, Preset, Ray, Summary
from logoseek.cli.status import SOME_FAILED, finish
from logoseek.cli.terminal import Progress, print_columns, say
from logoseek.errors import UnknownMark, UsageError
from logoseek.words import counted, plain


def remove(
    index: IndexPath, ids: Annotated[list[str], typer.Argument(metavar="ID", help="Marks' ids.")], ray: Ray = None
) -> None:
    """Remove marks from an index. Their files are left alone."""
    with Progress() as progress, open_index(index, progress, ray=ray, compiles=False) as marks:
        removed = set(marks.remove_many(ids))
        total = len(marks)
    unknown = [id for id in ids if id not in removed]
    for id in unknown:
        say(str(UnknownMark(id)))
    print(f"{len(removed):,} removed. The index holds {counted(total, 'mark')}.")
    finish(done=len(removed), failed=len(unknown))


def info(index: IndexPath, format: Summary = "table", device: Device = "auto", ray: Ray = None) -> None:
    """Show an index's size and fields, and the device that searches it."""
    with Progress() as progress, open_index(index, progress, ray=ray, compiles=False, device=device) as marks:
        facts = marks.info()
    if format == "json":
        print(json.dumps(facts))
        return
    rows = []
    for name, value in facts.items():
        if isinstance(value, dict):
            value = [f"{key}: {plain(item)}" for key, item in value.items()]
        rows.append((name.replace("_", " "), "none" if value in (None, []) else value))
    print_columns(rows)


def check(index: IndexPath, ray: Ray = None) -> None:
    """Read every record of an index, and name the damaged ones."""
    with Progress() as progress, open_index(index, progress, ray=ray, compiles=False, readonly=True) as marks:
        problems = marks.check()
        total = len(marks)
    for problem in problems:
        print(plain(problem))
    print(f"{counted(total, 'mark')} checked, {counted(len(problems), 'problem')}.")
    if problems:
        raise typer.Exit(SOME_FAILED)


def prepare(index: IndexPath, preset: Preset = "default", jobs: Jobs = None, ray: Ray = None) -> None:
    """Compute and store what a preset needs, so that no search has to."""
    with Progress() as progress, open_index(index, progress, ray=ray) as marks:
        if not marks.info()["writable"]:
            raise UsageError(f"{index} cannot be written, so nothing that is computed could be kept")
        marks.prepare(preset, jobs=jobs)
        print(f"{counted(len(marks), 'mark')} prepared for {plain(preset)}.")
