"""One self-contained HTML file of queries, hits and evidence. It is produced piece by piece, so it may be long."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from logoseek import __version__
from logoseek.errors import UnknownMark
from logoseek.indexer.picture import MARGIN, Picture
from logoseek.report.images import data_uri
from logoseek.report.overlay import overlay
from logoseek.report.places import close_up, overview
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE, Box, Hit
from logoseek.where import Where
from logoseek.words import counted, file_words, plain, pose_words

if TYPE_CHECKING:
    from logoseek.duplicates import Group
    from logoseek.index import Index

WHOLE_SHARE = 0.8
"""A matched part that takes less of its picture than this is framed."""


@dataclass(frozen=True)
class Finding:
    """A query and its hits, or the error that it met."""

    name: str
    picture: Picture | None
    hits: Sequence[Hit] = ()
    error: str | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    group: Group | None = None


def search_report(
    index: Index, findings: Iterable[Finding], settings: Mapping[str, Any] | None = None
) -> Iterator[str]:
    """The report's text, in pieces. `settings` are listed under the title, except for those that are empty."""
    return _render(index, findings, settings or {}, title="Logo search report", subject="Query", nothing="No queries.")


def find_report(index: Index, findings: Iterable[Finding], settings: Mapping[str, Any] | None = None) -> Iterator[str]:
    """As `search_report`, for whole pictures from `read_whole`, each of which is shown with its boxes."""
    words = {"title": "Marks found", "subject": "Picture", "nothing": "No pictures."}
    return _render(index, findings, settings or {}, whole=True, **words)


def duplicates_report(
    index: Index, groups: Iterable[Group], settings: Mapping[str, Any] | None = None
) -> Iterator[str]:
    findings = (
        Finding(group.id, _stored(index, group.id), group.copies, meta=group.meta, group=group) for group in groups
    )
    words = {"title": "Duplicate marks", "subject": "First mark", "nothing": "No duplicates were found."}
    return _render(index, findings, settings or {}, **words)


def search_settings(
    preset: str, where: Where | None, group_by: str | None, crop: Sequence[int] | None, min_score: float
) -> dict[str, Any]:
    """A search's options, as a report lists them."""
    return {
        "Preset": preset,
        "Filter": [term for name, wanted in (where or {}).items() for term in _terms(name, wanted)],
        "Best for each": group_by,
        "Crop": crop and ", ".join(map(str, crop)),
        "Least score": min_score,
    }


def _terms(field: str, wanted: Any, test: str = "is") -> Iterator[str]:
    if not isinstance(wanted, Mapping):
        yield f"{field} {test} " + " or ".join(map(str, wanted if isinstance(wanted, list) else [wanted]))
        return
    for operator, operand in wanted.items():
        for each in operand if operator == "all" and isinstance(operand, list) else [operand]:
            yield from _terms(field, each, {"all": "is", "not": "is not"}.get(operator) or operator)


def _render(index: Index, findings: Iterable[Finding], settings: Mapping[str, Any], **words: Any) -> Iterator[str]:
    facts = {"Made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC", "Marks in the index": f"{len(index):,}", **settings}
    return _template().generate(
        findings=findings,
        facts={name: value for name, value in facts.items() if value},
        stored=lambda id: _stored(index, id),
        **words,
    )


def _stored(index: Index, id: str) -> Picture | None:
    try:
        return Picture.from_bytes(index.get(id).picture)
    except UnknownMark:
        return None


def _frame(picture: Picture, box: Box) -> tuple[float, ...] | None:
    """The box in the working picture's pixels, unless it is about all of the mark."""
    frame, (rows, columns, _) = _placed(picture, box), picture.rgb.shape
    whole = frame[2] >= WHOLE_SHARE * (columns - 2 * MARGIN) and frame[3] >= WHOLE_SHARE * (rows - 2 * MARGIN)
    return None if whole else frame


def _placed(picture: Picture, box: Box) -> tuple[float, ...]:
    x, y, width, height = picture.region
    across, down = picture.rgb.shape[1] / width, picture.rgb.shape[0] / height
    return tuple(round(n, 1) for n in ((box.x - x) * across, (box.y - y) * down, box.width * across, box.height * down))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("logoseek.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "data_uri": data_uri,
        "pose_words": pose_words,
        "counted": counted,
        "file_words": file_words,
    }
    environment.globals |= {"overlay": overlay, "frame": _frame, "placed": _placed, "version": __version__}
    environment.globals |= {"whole": False, "overview": overview, "close_up": close_up}
    environment.globals |= {"match_score": MATCH_SCORE, "similar_score": SIMILAR_SCORE}
    return environment.get_template("report.html")
