"""`logoseek compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from logoseek.cli.formats import grounds_words
from logoseek.cli.opening import compile_notice
from logoseek.cli.options import Device, Preset, Summary
from logoseek.cli.terminal import Progress, print_columns, say
from logoseek.errors import PictureError, UsageError
from logoseek.words import pose_words

if TYPE_CHECKING:
    from logoseek.indexer.picture import Picture


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="The query's picture file.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The mark's picture file.")],
    preset: Preset = "default",
    format: Summary = "table",
    overlay: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw A aligned on B there.")] = None,
    device: Device = "auto",
) -> None:
    """Score two pictures against each other, with no index."""
    from logoseek.query.compare import compare as compare_pictures
    from logoseek.query.presets import resolve

    if overlay is not None and overlay.suffix.lower() != ".png":
        raise UsageError(f"the overlay is a PNG, so its name must end in .png, unlike {overlay}")
    with Progress() as progress, compile_notice(progress):
        ensemble = resolve(preset)
        query, mark = _read(a), _read(b)
        result = compare_pictures(query, mark, preset=ensemble, device=device)
        if overlay is not None:
            from logoseek import report

            if overlay.exists() and (overlay.samefile(a) or overlay.samefile(b)):
                raise UsageError(f"{overlay} is one of the two pictures, and the overlay would replace it")
            overlay.write_bytes(report.overlay(query, mark, result))
    if format == "json":
        print(json.dumps(result.to_json()))
        return
    print_columns(
        [
            ("score", f"{result.score:.3f}"),
            ("verdict", result.verdict),
            *([("relation", result.relation)] if result.relation else []),
            *(("differs in A at", ",".join(map(str, place.query_box))) for place in result.differences),
            *([("grounds", grounds_words(result.grounds))] if result.grounds else []),
            ("pose", pose_words(result.pose)),
            ("box in A", ",".join(map(str, result.query_box))),
            ("box in B", ",".join(map(str, result.mark_box))),
            *((f"  {member}", f"{score:.3f}") for member, score in result.members.items()),
        ]
    )


def _read(path: str) -> "Picture":
    from logoseek.indexer.picture import Picture

    try:
        picture = Picture.read(path)
    except PictureError as error:
        raise PictureError(f"{path}: {error}") from None
    if picture.pages > 1:
        say(f"{path}: only the first of its {picture.pages} pages is compared")
    return picture
