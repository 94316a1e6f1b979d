"""HTML reports on standard output."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from logoseek.errors import PictureError

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.indexer.picture import Crop
    from logoseek.ingest import Answer
    from logoseek.report import Finding
    from logoseek.where import Where


def write_html(pieces: Iterable[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.writelines(pieces)
    print()


def write_search_report(
    answers: Iterable[Answer],
    index: Index,
    preset: str,
    where: Where | None,
    group_by: str | None,
    crop: Crop | None,
    min_score: float,
    warnings: list[str],
    *,
    name: str | None = None,
    describe: str | None = None,
    id: str | None = None,
) -> None:
    """An answer with no path is to a search by `name`, by `describe` or with the stored mark `id`."""
    from logoseek.report import search_report, search_settings
    from logoseek.report.finding import asked, of_stored

    def finding(answer: Answer) -> Finding:
        found = finding_of(answer, crop)
        found = found if id is None or answer.path or answer.error else of_stored(index, id, answer.hits)
        return replace(found, meta={**found.meta, **asked(name, describe)})

    first = list(islice(remaining := iter(answers), 1))
    pictured = id is not None or any(answer.path or answer.error for answer in first)
    options = (Path(preset).name if pictured else None, where, group_by, crop, min_score)
    settings = search_settings(*options, index=index, name=name, describe=describe) | {"Warning": warnings}
    write_html(search_report(index, map(finding, chain(first, remaining)), settings))


def write_find_report(
    answers: Iterable[Answer],
    index: Index,
    preset: str,
    where: Where | None,
    crop: Crop | None,
    min_score: float,
    warnings: list[str],
) -> None:
    from logoseek.report import find_report, search_settings

    settings = search_settings(Path(preset).name, where, None, crop, min_score, index=index) | {"Warning": warnings}
    write_html(find_report(index, (finding_of(answer, crop, whole=True) for answer in answers), settings))


def finding_of(answer: Answer, crop: Crop | None, *, whole: bool = False) -> Finding:
    from logoseek.indexer.picture import Picture
    from logoseek.query.find.scan import read_whole
    from logoseek.report import Finding
    from logoseek.report.places import sharp

    if answer.error is not None or answer.path is None:
        return Finding(answer.query, None, answer.hits, answer.error)
    try:
        if whole:
            return Finding(answer.query, read_whole(answer.path, crop, answer.page), answer.hits)
        picture = Picture.read(answer.path, crop=crop, page=answer.page)
        return Finding(answer.query, picture, answer.hits, sharp=sharp(answer.path, picture, answer.page))
    except PictureError:
        return Finding(answer.query, None, answer.hits)  # The file has changed since it was searched.
