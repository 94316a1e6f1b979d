"""CSS backgrounds as SVG shapes: the root's, and those of HTML boxes, which is how Figma saves angular gradients."""

from __future__ import annotations

import base64
import io
import math
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from logoseek.indexer.decode.svg import values
from logoseek.indexer.decode.svg.values import (
    INVALID,
    Context,
    Token,
    Tokens,
    UndrawableError,
    angle,
    function,
    number,
    word,
)
from logoseek.indexer.decode.view import Box

GRADIENT_SIDE = 384
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}


def background(style: dict[str, str], box: dict[str, str], size: tuple[float, float]) -> list[Element]:
    """The layers from the bottom up. `box` is their x, y, width and height as attributes, and `size` in pixels."""
    layers = []
    if (colour := style.get("background-color", "")).startswith("#") and not colour.endswith("00", 7):
        layers.append(Element("rect", box | {"fill": colour, "fill-opacity": "1", "stroke": "none"}))
    for image in reversed(values.tokenize(style.get("background-image", ""))):
        if function(image).endswith("gradient") and "background-size" not in style:
            try:
                pixels = _gradient(image, Box(0, 0, *size), Context(style.get("color", "black")))
            except INVALID:
                raise UndrawableError(f"CSS {function(image)}()") from None
            png = io.BytesIO()
            Image.fromarray(pixels).save(png, "PNG", compress_level=1)
            uri = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
            layers.append(Element("image", box | {"href": uri, "preserveAspectRatio": "none"}))
        elif function(image).endswith("gradient") or (values.url(image) or "").startswith("data:"):
            raise UndrawableError("CSS background picture")
    return layers


def _gradient(image: Token, box: Box, context: Context) -> np.ndarray:
    kind, stops = function(image).removeprefix("repeating-"), values.split(image.arguments)
    try:
        values.colour(stops[0][0], context)
        setting = []
    except INVALID:
        setting = values.split(stops.pop(0), "in")[0]
    shape, *at = values.split(setting, "at")
    centre_x, centre_y = values.position(at[0] if at else [], box.width, box.height)
    steps = (np.arange(GRADIENT_SIDE) + 0.5) / GRADIENT_SIDE
    x, y = steps * box.width - centre_x, steps[:, None] * box.height - centre_y
    if kind == "conic-gradient":
        along, length = (np.degrees(np.arctan2(x, -y)) - (angle(shape[1]) if shape else 0)) % 360, 360.0
    else:
        along, length = {"linear-gradient": _linear, "radial-gradient": _radial}[kind](shape, x, y, box)
    offsets, colours = _stops(stops, length, kind == "conic-gradient", context)
    if kind != function(image):
        along = offsets[0] + (along - offsets[0]) % (offsets[-1] - offsets[0] or 1)
    alpha = np.interp(along, offsets, colours[:, 3])
    channels = [np.interp(along, offsets, each * colours[:, 3]) / np.maximum(alpha, 1e-6) for each in colours.T[:3]]
    return np.dstack([*channels, alpha]).round().astype(np.uint8)


def _linear(shape: Tokens, x: np.ndarray, y: np.ndarray, box: Box) -> tuple[np.ndarray, float]:
    """Each point's distance along the gradient, and the gradient's length."""
    if shape and word(shape[0]) != "to":
        turn = math.radians(angle(shape[0]))
    else:
        across, down = np.sum([DIRECTIONS[word(side)] for side in shape[1:]] or [DIRECTIONS["bottom"]], axis=0)
        turn = math.atan2(across * box.height, -down * box.width)
    length = abs(box.width * math.sin(turn)) + abs(box.height * math.cos(turn))
    return x * math.sin(turn) - y * math.cos(turn) + length / 2, length


def _radial(shape: Tokens, x: np.ndarray, y: np.ndarray, box: Box) -> tuple[np.ndarray, float]:
    words = " ".join(map(word, shape))
    pick = min if "closest" in words else max
    across, down = (pick(abs(float(axis.min())), abs(float(axis.max()))) for axis in (x, y))
    if radii := [token for token in shape if not word(token)]:
        across, down = number(radii[0], box.width), number(radii[-1], box.height)
    elif "circle" in words:
        across = down = pick(across, down) if "side" in words else math.hypot(across, down)
    elif "side" not in words:
        across, down = across * math.sqrt(2), down * math.sqrt(2)
    return np.hypot(x, y * (across / down)), across


def _stops(stops: list[Tokens], length: float, angular: bool, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and RGBA colours. Stops with no offset are spread evenly between their neighbours."""
    offsets, colours = [], []
    for colour, *places in stops:
        for offset in [angle(place) if angular else number(place, length) for place in places] or [math.nan]:
            offsets.append(offset)
            colours.append(list(bytes.fromhex(values.colour(colour, context)[1:])))
    for end, default in ((0, 0), (-1, length)):
        offsets[end] = default if math.isnan(offsets[end]) else offsets[end]
    known = np.flatnonzero(np.isfinite(offsets))
    rising = np.maximum.accumulate(np.array(offsets)[known])
    return np.interp(range(len(offsets)), known, rising), np.array(colours, float)
