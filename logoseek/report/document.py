"""Reports, each one self-contained HTML file. They are produced piece by piece, so they may be long."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from logoseek.report import places
from logoseek.report.finding import Cover, Finding
from logoseek.report.labels import without_folders
from logoseek.report.templates import template
from logoseek.report.wording import grounds_of, is_aligned
from logoseek.results import Hit

if TYPE_CHECKING:
    from logoseek.duplicates import Group
    from logoseek.index import Index

Settings = Mapping[str, Any] | None
"""Listed as the scope, except for those that are empty. A `Warning` is set apart."""

HELD_BYTES = 16 << 20
PIECE = 1 << 16


def search_report(
    index: Index, findings: Iterable[Finding], settings: Settings = None, cover: Cover | None = None
) -> Iterator[str]:
    """The report's text, in pieces."""
    return _findings_report(index, findings, _context(index, settings, cover, "Trademark search report"), whole=False)


def find_report(
    index: Index, findings: Iterable[Finding], settings: Settings = None, cover: Cover | None = None
) -> Iterator[str]:
    """As `search_report`, for whole pictures from `read_whole`, each of which is shown with its boxes."""
    return _findings_report(index, findings, _context(index, settings, cover, "Marks found"), whole=True)


def duplicates_report(
    index: Index, groups: Iterable[Group], settings: Settings = None, cover: Cover | None = None
) -> Iterator[str]:
    """Ids are shown in full, since a folder may be all that tells two copies apart."""
    groups = list(groups)
    spare = [(group, file) for group in groups for file in group.files if file.id != group.keep]
    copies = [file for group, file in spare if is_copies(group)]
    return template("duplicates.html").generate(
        _context(index, settings, cover, "Duplicate marks"),
        groups=groups,
        is_copies=is_copies,
        copies=len(copies),
        related=len(spare) - len(copies),
        spare_bytes=sum(file.bytes or 0 for file in copies),
    )


def is_copies(group: Group) -> bool:
    """Whether all of a group is one artwork, unlike a family."""
    return all(hit.relation == "copy" for hit in group.copies)


def watch_report(
    index: Index,
    groups: Sequence[tuple[str, Sequence[Finding]]],
    settings: Settings = None,
    cover: Cover | None = None,
) -> Iterator[str]:
    """For each watched mark's id, its alerts: a finding for each filing, with its one hit on that mark."""
    groups = [(id, alerts) for id, alerts in groups if alerts]
    alerts = [alert for _, each in groups for alert in each]
    return template("watch.html").generate(
        _context(index, settings, cover, "Trademark watch report", "Marks in the portfolio"),
        groups=groups,
        verdicts=[alert.hits[0].verdict for alert in alerts],
        filings=len({alert.name for alert in alerts}),
        terms={term for alert in alerts for term in _terms(alert.hits[0])} - {"overlay"},
    )


def _context(
    index: Index, settings: Settings, cover: Cover | None, title: str, marks: str = "Marks in the index"
) -> dict[str, Any]:
    cover, today = cover or Cover(), date.today()
    scope = {name: value for name, value in {marks: f"{len(index):,}", **(settings or {})}.items() if value}
    warnings = scope.pop("Warning", [])
    return {
        "cover": replace(cover, title=cover.title or title),
        "today": f"{today.day} {today:%B %Y}",
        "scope": scope,
        "warnings": [warnings] if isinstance(warnings, str) else warnings,
        "shown": (lambda value: value) if cover.technical else without_folders,
        "stored": partial(places.stored, index),
    }


def _findings_report(index: Index, findings: Iterable[Finding], context: dict[str, Any], whole: bool) -> Iterator[str]:
    """The summary comes first but is known last, so the sections wait in a file, and only a line of each is kept."""
    first = list(islice(remaining := iter(findings), 2))
    context |= {"whole": whole, "only": first[0] if len(first) == 1 else None}
    lines: list[tuple[Finding, Counter[str]]] = []
    terms: set[str] = set()
    with tempfile.SpooledTemporaryFile(HELD_BYTES, "w+", encoding="utf-8") as sections:
        for number, finding in enumerate(chain(first, remaining), 1):
            sections.write(template("finding.html").render(context, finding=finding, number=number))
            line = Finding(finding.name, None, finding.hits[:1], finding.error)
            lines.append((line, Counter(hit.verdict for hit in finding.hits)))
            terms.update(*map(_terms, finding.hits))
        sections.seek(0)
        pieces = map(Markup, iter(partial(sections.read, PIECE), ""))
        yield from template("search.html").generate(context, lines=lines, terms=terms, sections=pieces)


def _terms(hit: Hit) -> set[str]:
    """What a report that holds this hit must explain."""
    needed = {"relation": hit.relation not in (None, "other"), "grounds": grounds_of(hit), "overlay": is_aligned(hit)}
    return {term for term, is_needed in needed.items() if is_needed}
