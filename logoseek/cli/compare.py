"""`logoseek compare`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from logoseek.cli.opening import compile_notice
from logoseek.cli.options import Device, Preset, Summary
from logoseek.cli.terminal import print_columns, say
from logoseek.errors import PictureError
from logoseek.words import pose_words

if TYPE_CHECKING:
    from logoseek.indexer.picture import Picture


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="The query's picture file.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The mark's picture file.")],
    preset: Preset = "default",
    format: Summary = "table",
    device: Device = "auto",
) -> None:
    """Score two pictures against each other, with no index."""
    from logoseek.query.compare import compare as compare_pictures
    from logoseek.query.device import choose
    from logoseek.query.presets import resolve

    with compile_notice():
        ensemble, chosen = resolve(preset), choose(device)
        result = compare_pictures(_read(a), _read(b), ensemble, chosen)
    if format == "json":
        print(json.dumps(result.to_json()))
        return
    print_columns(
        [
            ("score", f"{result.score:.3f}"),
            ("verdict", result.verdict),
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
