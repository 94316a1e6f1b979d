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


def demo(
    keep: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep the index and the query in this new folder.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Index some real logos, and search them with a damaged copy."""
    from dataclasses import replace

    from logoseek.ingest import add_files, search_files

    if keep and keep.exists():
        raise UsageError(f"{keep} already exists; --keep needs a new folder")
    with tempfile.TemporaryDirectory(prefix="logoseek-demo-") as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        query = folder / "damaged.jpg"
        with Progress() as progress, open_index(folder / "index", progress, create=True, device=device) as marks:
            report = add_files(marks, sample.FOLDER, table=sample.TABLE, progress=progress, on_notice=tell)
            print(f"Indexed {counted(report.added, 'logo')} from Simple Icons; each is its owner's trademark.")
            _write_damaged_copy(sample.FOLDER / f"{MARK}.svg", query)
            print(f"Searching with a turned, blurred, noisy and compressed copy of {MARK}.\n", flush=True)
            (answer,) = search_files(marks, [query], HITS)
            write_table([replace(answer, query=query.name)], marks)
    if keep:
        print("\n" + plain(f"Next: logoseek search {keep / 'index'} {query} --where sector=food"))
    else:
        print("\nNext: logoseek add INDEX FOLDER, then logoseek search INDEX PICTURE")


def _write_damaged_copy(original: Path, copy: Path) -> None:
    import numpy as np
    from PIL import Image, ImageFilter

    from logoseek.indexer.picture import Picture

    image = Image.fromarray(Picture.read(original).rgb)
    image = image.rotate(TURN_DEGREES, Image.Resampling.BICUBIC, expand=True, fillcolor=image.getpixel((0, 0)))
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(BLUR_PIXELS)))
    noisy = blurred + np.random.default_rng(0).normal(0, NOISE_LEVELS, blurred.shape)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(copy, quality=JPEG_QUALITY)
