"""Marks with lettering, which have siblings and share frames."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import logoseek

FONT = next((Path(logoseek.__file__).parent / "indexer/decode/fonts").glob("*.ttf"))


def write(image, place, text, size, fill, anchor="mm"):
    font = ImageFont.truetype(FONT, size)
    ImageDraw.Draw(image).text(place, text, fill, font, anchor, stroke_width=size // 30, stroke_fill=fill)


def channel(numeral, name="ORBISPORT", emblem=None, ground="white", ink="navy"):
    """A name, with a numeral on a tile at `NUMERAL`, or with an emblem before it."""
    image = Image.new("RGB", (900, 240), ground)
    write(image, (250, 120), name, 76, ink, "lm")
    if numeral:
        ImageDraw.Draw(image).rectangle(NUMERAL, "crimson")
        write(image, (780, 120), numeral, 80, "white")
    if emblem:
        image.paste(emblem)
    return image


NUMERAL = (730, 70, 830, 170)


def roundel(name):
    image = Image.new("RGB", (400, 400), "white")
    ImageDraw.Draw(image).ellipse((10, 10, 390, 390), "navy")
    ImageDraw.Draw(image).ellipse((30, 30, 370, 370), outline="white", width=6)
    write(image, (200, 200), name, 64, "white")
    return image
