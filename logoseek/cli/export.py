"""`logoseek export`."""

from pathlib import Path
from typing import Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import IndexPath, Ray
from logoseek.cli.terminal import Progress
from logoseek.errors import UsageError
from logoseek.words import counted, plain


def export(
    index: IndexPath,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    backup: Annotated[bool, typer.Option("--backup", help="Write a copy of the index itself instead.")] = False,
    ndjson: Annotated[bool, typer.Option("--ndjson", help="Write vectors for a search engine instead.")] = False,
    ray: Ray = None,
) -> None:
    """Write ids, metadata and pictures in a form that add reads back.

    It takes one consistent snapshot, so the index may be in use meanwhile.
    """
    from logoseek import ingest
    from logoseek.ingest import bulk

    if backup and ndjson:
        raise UsageError("give --backup or --ndjson, not both")
    with Progress() as progress, open_index(index, progress, ray=ray, compiles=False, readonly=True) as marks:
        if backup:
            marks.backup(folder)
            outcome = f"Backed up to {folder}, which is an index like any other."
        elif ndjson:
            count = bulk.export_ndjson(marks, folder, progress=progress)
            outcome = f"{counted(count, 'mark')} exported to {folder}, with a mapping for each engine."
        else:
            count = ingest.export(marks, folder, progress=progress)
            outcome = f"{counted(count, 'mark')} exported. To read them back: logoseek add NEW_INDEX {folder}"
    print(plain(outcome))
