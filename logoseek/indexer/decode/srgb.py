"""Pixels of any depth and colour space, brought to 8-bit sRGB."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from logoseek.errors import PictureError

INTEGER_WHITES = (255, 4095, 65535)
FLOAT_WHITES = (1, 255, 65535)
FLOAT_OVERSHOOT = 1.5
STRIP_PIXELS = 1 << 21
PROFILE_SPACES = {"RGB": b"RGB ", "CMYK": b"CMYK", "L": b"GRAY"}


def eight_bit(image: Image.Image) -> Callable[[Image.Image], Image.Image]:
    """A function that takes the image, or any piece of it, to L, LA, RGB, RGBA or CMYK."""
    mode, clear = image.mode, image.info.get("transparency")
    if mode.startswith(("I", "F")):
        rows = max(1, STRIP_PIXELS // image.width)
        strips = (image.crop((0, y, image.width, min(y + rows, image.height))) for y in range(0, image.height, rows))
        black, white = _levels(np.concatenate([_extremes(np.asarray(strip)) for strip in strips]))
        return lambda piece: _deep_grey(np.asarray(piece), black, white, clear)
    if mode == "LAB":
        return lambda piece: _lab_transform().apply(piece)
    target = "CMYK" if mode == "CMYK" else "L" if mode in ("1", "L", "LA", "La") else "RGB"
    if target != "CMYK" and image.has_transparency_data:
        target += "A"
    return lambda piece: piece if piece.mode == target else piece.convert(target)


def to_srgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    """RGB or RGBA pixels of an image from `eight_bit`. A profile that is broken or does not fit is ignored."""
    base = image.mode.removesuffix("A")
    transform = _transform(profile, base) if profile and isinstance(profile, bytes) else None
    if transform is not None:
        coloured = transform.apply(image.convert(base))
        if base != image.mode:
            coloured.putalpha(image.getchannel("A"))
        image = coloured
    elif base != "RGB":
        image = image.convert("RGB" if base == image.mode else "RGBA")
    return np.asarray(image)


def array_image(array: np.ndarray) -> Image.Image:
    """An array of grey, grey and alpha, RGB or RGBA as an 8-bit image."""
    if array.dtype == bool:
        array = array * np.uint8(255)
    elif array.dtype != np.uint8:
        array = _scaled(array, *_levels(_extremes(array)))
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def check_array(array: np.ndarray) -> None:
    if array.dtype.kind not in "buif" or array.ndim < 2 or array.shape[2:] not in ((), (1,), (2,), (3,), (4,)):
        raise PictureError(
            f"an array must hold numbers as (height, width) or (height, width, 1 to 4), not {array.dtype} {array.shape}"
        )
    if array.size == 0:
        raise PictureError("the array is empty")


def _extremes(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        values = values[np.isfinite(values)]
    return np.array([values.min(initial=0), values.max(initial=0)], values.dtype)


def _levels(extremes: np.ndarray) -> tuple[float, float]:
    """Black and white: the narrowest customary range that holds the values, since 12-bit scans fill 16-bit files."""
    low, high = float(extremes.min()), float(extremes.max())
    whites, slack = (FLOAT_WHITES, FLOAT_OVERSHOOT) if extremes.dtype.kind == "f" else (INTEGER_WHITES, 1)
    if high == 1 and low == 0:
        return 0, 1
    for white in whites:
        if white * (1 - slack) <= low and high <= white * slack:
            return 0, white
    return low, high


def _scaled(values: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (values.astype(np.float32) - black) * (255 / (white - black)) + 0.5
    return np.clip(np.nan_to_num(scaled, copy=False), 0, 255).astype(np.uint8)


def _deep_grey(values: np.ndarray, black: float, white: float, clear: int | None) -> Image.Image:
    grey = _scaled(values, black, white)
    return Image.fromarray(grey if clear is None else np.dstack([grey, (values != clear) * np.uint8(255)]))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> Any:
    from PIL import ImageCms

    if profile[16:20] != PROFILE_SPACES[mode]:
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and (source.profile.profile_description or "").startswith("sRGB"):
            return None
        return _to_srgb_from(source, mode)
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


@lru_cache(maxsize=1)
def _lab_transform() -> Any:
    from PIL import ImageCms

    return _to_srgb_from(ImageCms.createProfile("LAB"), "LAB")


def _to_srgb_from(source: Any, mode: str) -> Any:
    from PIL import ImageCms

    # Relative colorimetric keeps paper white. Without its one-pixel cache, threads can share a transform.
    flags = ImageCms.Flags.BLACKPOINTCOMPENSATION | ImageCms.Flags.NOCACHE
    target = ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(source, target, mode, "RGB", ImageCms.Intent.RELATIVE_COLORIMETRIC, flags=flags)
