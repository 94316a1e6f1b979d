"""`logoseek export`."""

from pathlib import Path
from typing import Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import IndexPath
from logoseek.cli.terminal import Progress
from logoseek.words import counted, plain


def export(
    index: IndexPath,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    backup: Annotated[bool, typer.Option("--backup", help="Write a copy of the index itself instead.")] = False,
) -> None:
    """Write ids, metadata and pictures in a form that add reads back.

    It takes one consistent snapshot, so the index may be in use meanwhile.
    """
    from logoseek import ingest

    with Progress() as progress, open_index(index, progress, compiles=False, readonly=True) as marks:
        if backup:
            marks.backup(folder)
            outcome = f"Backed up to {folder}, which is an index like any other."
        else:
            count = ingest.export(marks, folder, progress=progress)
            outcome = f"{counted(count, 'mark')} exported. To read them back: logoseek add NEW_INDEX {folder}"
    print(plain(outcome))
