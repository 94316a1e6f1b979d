"""`logoseek add`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import Columns, Encoding, IndexPath, Jobs, Meta, Ray
from logoseek.cli.status import finish
from logoseek.cli.tables import paths_and_table
from logoseek.cli.terminal import Progress, say
from logoseek.errors import UsageError
from logoseek.words import counted

if TYPE_CHECKING:
    from logoseek.ingest import Notice, Report


def add(
    index: IndexPath,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Picture files, folders of them, or one table.")
    ] = None,
    meta: Meta = None,
    column: Columns = None,
    encoding: Encoding = "utf-8-sig",
    prune: Annotated[bool, typer.Option("--prune", help="Drop marks whose files have gone from the folders.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Let the table's ids displace other marks.")] = False,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Add pictures to an index, which is made if need be.

    Running it again skips unchanged files, updates changed ones and resumes an interrupted run. Marks follow renamed
    files, and only --prune and --replace take any away. A table's row with a name and no picture is a word mark.
    """
    from logoseek.ingest import add_files

    paths, table = paths_and_table(paths, meta, column, encoding)
    if not paths and prune:
        raise UsageError("--prune drops the marks of files that have gone from a folder, so it needs one")
    if paths and not any(Path(path).exists() for path in paths):
        raise UsageError(f"{paths[0]} is missing{', so --prune refuses to drop its marks' if prune else ''}")

    with Progress() as progress, open_index(index, progress, ray=ray, create=True) as marks:
        report = add_files(
            marks, paths, table=table, prune=prune, replace=replace, jobs=jobs, progress=progress, on_notice=tell
        )
        total = len(marks)
    done = report.added + report.updated + report.unchanged + report.removed
    print(f"{_summary(report)}. The index holds {counted(total, 'mark')}.")
    if not done and not report.failures:
        raise UsageError("found no pictures to add")
    finish(done=done, failed=len(report.failures))


def tell(notice: "Notice") -> None:
    say(f"{notice.subject}: {notice.message}")


def _summary(report: "Report") -> str:
    counts = {
        "updated": report.updated,
        "unchanged": report.unchanged,
        "removed": report.removed,
        "failed": len(report.failures),
        "passed over (not pictures)": report.passed_over,
    }
    return ", ".join([f"{report.added:,} added", *(f"{count:,} {what}" for what, count in counts.items() if count)])
