"""`logoseek add`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import IndexPath, Jobs, Ray
from logoseek.cli.status import finish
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
    meta: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of details: CSV, TSV, JSON Lines or xlsx.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER=KIND", help="What a column holds: file, id, text, list, dmy, mdy, point, comma."),
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The table's text encoding.")] = "utf-8-sig",
    prune: Annotated[bool, typer.Option("--prune", help="Drop marks whose files have gone from the folders.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Let the table's ids displace other marks.")] = False,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Add pictures to an index, which is made if need be.

    Running it again skips unchanged files, updates changed ones and resumes an interrupted run. Marks follow renamed
    files, and only --prune and --replace take any away. A table's row with a name and no picture is a word mark.
    """
    from logoseek.ingest import add_files, read_table
    from logoseek.ingest.table import is_table

    paths = list(paths or ())
    if not meta and len(paths) == 1 and is_table(paths[0]):
        meta = Path(paths.pop())
    if not paths and not meta:
        raise UsageError("give picture files, folders of them, or a table")
    if not paths and prune:
        raise UsageError("--prune drops the marks of files that have gone from a folder, so it needs one")
    if any("=" not in term for term in column or ()):
        raise UsageError("--column takes HEADER=KIND, as in --column filed=dmy")
    if column and not meta:
        raise UsageError("--column describes the table, so it needs --meta")
    kinds = {header: kind for header, _, kind in (term.rpartition("=") for term in column or ())}
    table = read_table(meta, columns=kinds, encoding=encoding) if meta else None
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
