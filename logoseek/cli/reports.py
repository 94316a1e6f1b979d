"""HTML reports on standard output."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable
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
) -> None:
    from logoseek.report import search_report, search_settings

    settings = search_settings(Path(preset).name, where, group_by, crop, min_score) | {"Warning": warnings}
    write_html(search_report(index, (_finding(answer, crop) for answer in answers), settings))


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

    settings = search_settings(Path(preset).name, where, None, crop, min_score) | {"Warning": warnings}
    write_html(find_report(index, (_finding(answer, crop, whole=True) for answer in answers), settings))


def _finding(answer: Answer, crop: Crop | None, *, whole: bool = False) -> Finding:
    from logoseek.indexer.picture import Picture
    from logoseek.query.find.scan import read_whole
    from logoseek.report import Finding

    if answer.error is not None or answer.path is None:
        return Finding(answer.query, None, error=answer.error)
    try:
        read = read_whole if whole else Picture.read
        return Finding(answer.query, read(answer.path, crop=crop, page=answer.page), answer.hits)
    except PictureError:
        return Finding(answer.query, None, answer.hits)  # The file has changed since it was searched.
