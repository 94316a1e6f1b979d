"""`logoseek demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from logoseek import sample
from logoseek.cli.add import tell
from logoseek.cli.formats import write_table
from logoseek.cli.opening import open_index
from logoseek.cli.options import Device
from logoseek.cli.terminal import Progress
from logoseek.errors import UsageError
from logoseek.words import counted, plain

MARK = "starbucks"
HITS = 5
TURN_DEGREES = 24
BLUR_PIXELS = 1.2
NOISE_LEVELS = 14
JPEG_QUALITY = 40
PAGE_SIZE = (1100, 700)
PLACES = {"airbnb": (40, 20, 44), "mastercard": (450, 560, 60), "spotify": (600, 574, 30)}
"""Each mark's x, y and longer side in the page."""
WORDS = {
    (760, 32, 17): "Stays     Experiences     Help",
    (380, 150, 32): "Sign in to your account",
    (380, 235, 17): "E-mail address",
    (380, 325, 17): "Password",
    (
        380,
        440,
        15,
    ): "By going on, you agree to our terms of service\nand that you have read our privacy notice.",
}
FIELDS = [(380, 262, 720, 302), (380, 352, 720, 392)]


def demo(
    keep: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep the index and the queries in this new folder.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Index some real logos, search them with a damaged copy, and find three in a page."""
    from dataclasses import replace

    from logoseek.ingest import add_files, find_files, search_files

    if keep and keep.exists():
        raise UsageError(f"{keep} already exists; --keep needs a new folder")
    with tempfile.TemporaryDirectory(prefix="logoseek-demo-") as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        query, page = folder / "damaged.jpg", folder / "page.png"
        with Progress() as progress, open_index(folder / "index", progress, create=True, device=device) as marks:
            report = add_files(marks, sample.FOLDER, table=sample.TABLE, progress=progress, on_notice=tell)
            print(f"Indexed {counted(report.added, 'logo')} from Simple Icons; each is its owner's trademark.")
            _write_damaged_copy(sample.FOLDER / f"{MARK}.svg", query)
            print(f"Searching with a turned, blurred, noisy and compressed copy of {MARK}.\n", flush=True)
            (answer,) = search_files(marks, [query], HITS)
            write_table([replace(answer, query=query.name)], marks)
            write_page(page)
            print(f"\nFinding the marks in a sign-in page that shows {', '.join(PLACES)}.\n", flush=True)
            (answer,) = find_files(marks, [page])
            write_table([replace(answer, query=page.name)], marks, boxes=True)
    if keep:
        print("\n" + plain(f"Next: logoseek search {keep / 'index'} {query} --where sector=food"))
    else:
        print("\nNext: logoseek add INDEX FOLDER, then logoseek search INDEX PICTURE or logoseek find INDEX PAGE")


def _write_damaged_copy(original: Path, copy: Path) -> None:
    import numpy as np
    from PIL import Image, ImageFilter

    from logoseek.indexer.picture import Picture

    image = Image.fromarray(Picture.read(original).rgb)
    image = image.rotate(TURN_DEGREES, Image.Resampling.BICUBIC, expand=True, fillcolor=image.getpixel((0, 0)))
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(BLUR_PIXELS)))
    noisy = blurred + np.random.default_rng(0).normal(0, NOISE_LEVELS, blurred.shape)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(copy, quality=JPEG_QUALITY)


def write_page(path: Path) -> None:
    from PIL import Image, ImageDraw

    from logoseek.indexer.picture import Picture

    page = Image.new("RGB", PAGE_SIZE, "white")
    pen = ImageDraw.Draw(page)
    pen.line((0, 84, page.width, 84), "lightgrey")
    for field in FIELDS:
        pen.rounded_rectangle(field, 6, outline="grey")
    for (x, y, size), text in WORDS.items():
        pen.text((x, y), text, "black", font_size=size)
    for name, (x, y, side) in PLACES.items():
        mark = Image.fromarray(Picture.read(sample.FOLDER / f"{name}.svg").rgb)
        mark.thumbnail((side, side), Image.Resampling.LANCZOS)
        page.paste(mark, (x, y))
    page.save(path)
