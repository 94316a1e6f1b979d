"""`logoseek watch`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from logoseek.cli.add import tell
from logoseek.cli.formats import GROUNDS_COLUMNS, csv_cell, csv_writer, grounds_cells, print_hits
from logoseek.cli.opening import open_index
from logoseek.cli.options import Columns, Device, Encoding, Filter, Jobs, Meta, Preset, Ray
from logoseek.cli.reports import write_html
from logoseek.cli.search import FORMAT_NAMES, check_format
from logoseek.cli.status import finish
from logoseek.cli.tables import paths_and_table
from logoseek.cli.terminal import Progress, say
from logoseek.errors import UsageError
from logoseek.names import name_of
from logoseek.words import counted, plain

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.watch import Alert, Watched


def watch(
    portfolio: Annotated[Path, typer.Argument(metavar="PORTFOLIO", help="The index of your own marks.")],
    filings: Annotated[
        list[str] | None, typer.Argument(metavar="[FILINGS]...", help="Picture files, folders of them, or one table.")
    ] = None,
    meta: Meta = None,
    column: Columns = None,
    encoding: Encoding = "utf-8-sig",
    format: Annotated[str, typer.Option(metavar="|".join(FORMAT_NAMES), help="How to print the alerts.")] = "table",
    preset: Preset = "clearance",
    where: Filter = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="S", help="The least score of an alert. [default: 0.6]")
    ] = None,
    device: Device = "auto",
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Check new filings against your own marks, and report only the alerts, grouped by your mark."""
    from logoseek.watch import ALERT_SCORE
    from logoseek.watch import watch as check
    from logoseek.where import parse_where

    check_format(format)
    paths, table = paths_and_table(filings, meta, column, encoding)
    options: dict[str, Any] = {"preset": preset, "where": parse_where(where) if where else None}
    options["min_score"] = ALERT_SCORE if min_score is None else min_score
    with Progress() as progress, open_index(portfolio, progress, ray=ray, device=device, cache=False) as marks:
        watched = check(marks, paths, table=table, jobs=jobs, progress=progress, on_notice=tell, **options)
        if not watched.filings and not watched.report.failures:
            raise UsageError("found no filings to check")
        for warning in (warnings := marks.filter_warnings(options["where"])):
            say(warning)
        if format == "html":
            _write_report(watched, marks, options, warnings)
        else:
            {"table": _write_table, "jsonl": _write_jsonl, "csv": _write_csv}[format](watched)
    alerts = counted(sum(map(len, watched.alerts.values())), "alert")
    say(f"{counted(watched.filings, 'filing')} checked: {alerts} on {counted(len(watched.alerts), 'mark')}.")
    finish(done=watched.filings, failed=len(watched.report.failures))


def _write_table(watched: "Watched") -> None:
    for place, (id, alerts) in enumerate(watched.alerts.items()):
        name = name_of(alerts[0].hit.meta)
        print("\n" * bool(place) + plain(id) + (f" ({plain(name)})" if name and name != id else ""))
        filings = (replace(alert.hit, id=alert.filing.id, meta=alert.filing.meta) for alert in alerts)
        print_hits(list(filings))


def _write_jsonl(watched: "Watched") -> None:
    for id, alerts in watched.alerts.items():
        each = [alert.hit.to_json() | {"id": alert.filing.id, "meta": alert.filing.meta} for alert in alerts]
        print(json.dumps({"mark": id, "meta": alerts[0].hit.meta, "alerts": each}))


def _write_csv(watched: "Watched") -> None:
    every = [alert for alerts in watched.alerts.values() for alert in alerts]
    fields, table = sorted({field for alert in every for field in alert.filing.meta}), csv_writer()
    heading = ["mark", "mark_name", "filing", "score", "verdict", "relation", *GROUNDS_COLUMNS]
    table.writerow(map(csv_cell, [*heading, *(f"filing.{field}" for field in fields)]))
    for alert in every:
        hit, filing = alert.hit, alert.filing
        row = [hit.id, name_of(hit.meta), filing.id, hit.score, hit.verdict, hit.relation, *grounds_cells(hit)]
        table.writerow(map(csv_cell, [*row, *map(filing.meta.get, fields)]))


def _write_report(watched: "Watched", marks: "Index", options: dict[str, Any], warnings: list[str]) -> None:
    from logoseek.indexer.picture import Picture
    from logoseek.indexer.wordmark import is_drawn
    from logoseek.report import Finding, search_settings, watch_report

    def finding(alert: "Alert") -> Finding:
        filing = alert.filing
        picture = None if is_drawn(filing.picture) else Picture.from_bytes(filing.picture)
        return Finding(filing.id, picture, [alert.hit], meta=filing.meta)

    settings = search_settings(Path(options["preset"]).name, options["where"], None, None, options["min_score"])
    failures = [f"{Path(each.subject).name} was not checked: {each.message}" for each in watched.report.failures]
    settings |= {"Filings checked": f"{watched.filings:,}", "Warning": warnings + failures}
    write_html(watch_report(marks, [(id, list(map(finding, own))) for id, own in watched.alerts.items()], settings))
