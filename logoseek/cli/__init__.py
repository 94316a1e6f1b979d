"""The `logoseek` command. Commands import what is heavy when they run, so that `--help` is quick."""

from __future__ import annotations

import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from logoseek.cli import (
    add,
    cluster,
    compare,
    demo,
    duplicates,
    evaluate,
    export,
    find,
    maintain,
    read,
    report,
    search,
    serve,
    watch,
)
from logoseek.cli.status import guarded

YOUNG_OBJECTS = 200_000
COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    add.add,
    search.search,
    find.find,
    watch.watch,
    read.read,
    compare.compare,
    maintain.remove,
    maintain.info,
    maintain.check,
    maintain.prepare,
    evaluate.eval,
    duplicates.duplicates,
    report.report,
    export.export,
    serve.serve,
    cluster.node,
    cluster.shard,
    cluster.stop,
]

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for _command in COMMANDS:
    app.command()(guarded(_command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("logoseek", version("logoseek"))
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Find logos and trademarks by their picture.

    Exit status: 0, all done; 1, some inputs failed and the rest were done; 2, nothing could be done.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The libraries make objects that all live to the end. Sweeping them, now and at exit, is a fifth of a search.
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        app(prog_name="logoseek")
    finally:
        gc.freeze()
