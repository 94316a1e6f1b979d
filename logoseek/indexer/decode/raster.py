"""Raster pictures: turned upright, cropped, and reduced a strip at a time so that no second full copy is made."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TypeVar

import numpy as np
from PIL import Image

from logoseek.indexer.decode import repairs
from logoseek.indexer.decode.animation import fullest_frame
from logoseek.indexer.decode.limits import MAX_FULL_PIXELS, MAX_PIXELS, check_page, check_size
from logoseek.indexer.decode.photoshop import flattened
from logoseek.indexer.decode.pillow import CODECS, guarded, open_image, without_pixel_limit
from logoseek.indexer.decode.srgb import STRIP_PIXELS, eight_bit, to_srgb
from logoseek.indexer.decode.view import LONG_SIDE, Box, Crop, Decoded, View, look, window
from logoseek.runtime import memory

ORIENTATION = 0x0112
DRAFT_SIDE = 512
DRAFT_SCALES = (8, 4, 2)
ANIMATED = {"GIF", "PNG", "WEBP", "AVIF"}
ANIMATION_BYTES_PER_PIXEL = 24
FAX_STRETCH = (1.2, 4.2)
PREMULTIPLIED = {"RGBA": "RGBa", "LA": "La"}
PNG_DEPTH_AT = 24
Result = TypeVar("Result")

# For each EXIF orientation: whether the stored picture is transposed, and then mirrored and flipped, to be upright.
TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Raster:
    """An image and the way up that it goes. `size` is upright, and `redraft` reloads a JPEG at a fraction of it."""

    def __init__(self, image: Image.Image, redraft: Callable[[], Image.Image] | None = None) -> None:
        self._image = image
        self._redraft = redraft
        self._scale = 0
        self._transposed, self._mirrored, self._flipped = TURNS.get(_orientation(image), (False, False, False))
        width, height = image.width, round(image.height * _pixel_aspect(image))
        self._stored_size = (width, height)
        self.size = (height, width) if self._transposed else (width, height)

    def render(self, box: Box, long_side: int = LONG_SIDE, *, full: bool = False) -> View:
        long_side = max(self.size) if full else long_side
        if self._redraft is not None and not full:
            self._draft(box, self._redraft)
        image = self._image
        across, down = image.width / self._stored_size[0], image.height / self._stored_size[1]
        x, y, width, height = self._stored(box)
        left, top = int(x * across), int(y * down)
        right = min(image.width, math.ceil((x + width) * across))
        bottom = min(image.height, math.ceil((y + height) * down))
        covered = Box(left / across, top / down, (right - left) / across, (bottom - top) / down)
        factor = math.ceil(max(right - left, bottom - top) / long_side)
        piece = _reduced(image, (left, top, right, bottom), factor)
        if _pixel_aspect(image) != 1:
            zoom = min(1, long_side / max(covered[2:]))
            piece = piece.resize((math.ceil(covered.width * zoom - 1e-6), math.ceil(covered.height * zoom - 1e-6)))
        pixels = to_srgb(piece, image.info.get("icc_profile"))
        if self._transposed:
            pixels = pixels.transpose(1, 0, 2)
        pixels = pixels[:: -1 if self._flipped else 1, :: -1 if self._mirrored else 1]
        return View(np.ascontiguousarray(pixels), self._upright(covered), reduced=factor > 1 or self._scale > 1)

    def _draft(self, box: Box, reopen: Callable[[], Image.Image]) -> None:
        """Have the JPEG decoder skip the detail that this box can do without."""
        scale = next((s for s in DRAFT_SCALES if max(box[2:]) >= s * DRAFT_SIDE and min(self.size) >= s), 1)
        if self._scale not in (0, scale):
            self._image = reopen()
        if scale not in (1, self._scale):
            self._image.draft(None, (self._image.width // scale, self._image.height // scale))
        self._scale = scale

    def _reflected(self, box: Box) -> Box:
        x = self.size[0] - box.x - box.width if self._mirrored else box.x
        y = self.size[1] - box.y - box.height if self._flipped else box.y
        return Box(max(x, 0), max(y, 0), box.width, box.height)

    def _swapped(self, box: Box) -> Box:
        return Box(box.y, box.x, box.height, box.width) if self._transposed else box

    def _stored(self, upright: Box) -> Box:
        return self._swapped(self._reflected(upright))

    def _upright(self, stored: Box) -> Box:
        return self._reflected(self._swapped(stored))


def decode_raster(stream: IO[bytes], kind: str, crop: Crop | None, page: int, full: bool = False) -> Decoded:
    def use(raster: Raster, pages: int) -> Decoded:
        return look(raster.render, raster.size, crop, pages, full)

    return with_raster(stream, kind, page, use, MAX_FULL_PIXELS if full else MAX_PIXELS)


def with_raster(
    stream: IO[bytes], kind: str, page: int, use: Callable[[Raster, int], Result], limit: int = MAX_PIXELS
) -> Result:
    """Call `use` on a page of a file and the number of pages, with the memory to decode it reserved."""
    with guarded(CODECS[kind]):
        if kind == "TIFF":
            from logoseek.indexer.decode.tiff import opened_at

            stream, pages = opened_at(stream, page)
            with without_pixel_limit(), _raster(stream, kind, limit) as raster:
                return use(raster, pages)
        check_page(page, 1)
        try:
            with _raster(stream, kind, limit) as raster:
                return use(raster, 1)
        except (SyntaxError, ValueError, OSError):
            if kind != "PNG":
                raise
        with _raster(repairs.png_without_metadata(stream), kind, limit) as raster:
            return use(raster, 1)


@contextmanager
def _raster(stream: IO[bytes], kind: str, limit: int) -> Iterator[Raster]:
    image = open_image(stream, kind)
    check_size(image.size, limit)
    animated = kind in ANIMATED and getattr(image, "is_animated", False)
    cost = ANIMATION_BYTES_PER_PIXEL if animated else CODECS[kind].bytes_per_pixel
    with memory.reserved(image.width * image.height * cost):
        try:
            if kind == "JPEG":
                ended = repairs.jpeg_with_end_marker(stream)
                image = image if ended is stream else open_image(ended, kind)
                yield Raster(image, lambda: open_image(ended, kind))
            elif kind == "PSD":
                yield Raster(image := flattened(image, stream))
            else:
                if kind == "PNG" and "transparency" in image.info:
                    _rescale_transparent_colour(image, stream)
                picture = fullest_frame(image) if animated else image
                picture.load()
                yield Raster(repairs.without_unused_alpha(picture))
        finally:
            # A traceback would keep the pixels alive after their reservation has ended.
            Image.Image.close(image)


def whole(image: Image.Image) -> np.ndarray:
    """Every pixel of a PIL image, upright and in sRGB. The image itself is left as it is."""
    image.load()
    raster = Raster(image)
    return raster.render(window(raster.size, None), full=True).pixels


def _reduced(image: Image.Image, edges: tuple[int, int, int, int], factor: int) -> Image.Image:
    """Average blocks of `factor` pixels a side, weighted by alpha so that hidden colour does not bleed out."""
    convert = eight_bit(image)
    if factor == 1:
        return convert(image if edges == (0, 0, *image.size) else image.crop(edges))
    left, top, right, bottom = edges
    step = factor * max(1, STRIP_PIXELS // ((right - left) * factor))
    strips = []
    for y in range(top, bottom, step):
        strip = convert(image.crop((left, y, right, min(y + step, bottom))))
        mode = strip.mode
        strips.append((strip.convert(PREMULTIPLIED[mode]) if mode in PREMULTIPLIED else strip).reduce(factor))
    result = Image.new(strips[0].mode, (strips[0].width, sum(strip.height for strip in strips)))
    for number, strip in enumerate(strips):
        result.paste(strip, (0, number * step // factor))
    return result.convert(mode)


def _orientation(image: Image.Image) -> int:
    """Pillow turns a TIFF itself as it loads. Damaged EXIF is no reason to refuse sound pixels."""
    if not any(key in image.info for key in ("exif", "Raw profile type exif")):
        return 1
    try:
        return int(image.getexif().get(ORIENTATION, 1))
    except Exception:
        return 1


def _pixel_aspect(image: Image.Image) -> float:
    """A pixel's height over its width. A fax at normal resolution has half as many rows to the inch as columns."""
    if image.format == "TIFF" and image.mode == "1":
        across, down = map(float, image.info.get("dpi", (1, 1)))
        if down > 0 and FAX_STRETCH[0] < across / down < FAX_STRETCH[1]:
            return across / down
    return 1


def _rescale_transparent_colour(image: Image.Image, png: IO[bytes]) -> None:
    """Pillow brings a PNG's samples to 8 bits, but leaves the one transparent colour at the file's depth."""
    png.seek(PNG_DEPTH_AT)
    depth, colour = png.read(1)[0], image.info["transparency"]
    if image.mode == "RGB" and depth == 16:
        image.info["transparency"] = tuple(sample >> 8 for sample in colour)
    elif image.mode == "L" and colour < 1 << depth:
        image.info["transparency"] = colour * 255 // ((1 << depth) - 1)
