"""The CSS properties that affect a drawing: which values are valid, and how resvg wants them written."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

from tinycss2 import serialize

from logoseek.indexer.decode.svg import values
from logoseek.indexer.decode.svg.transforms import svg_syntax
from logoseek.indexer.decode.svg.values import (
    INVALID,
    Context,
    Token,
    Tokens,
    UndrawableError,
    function,
    number,
    split,
    word,
)

HEX_COLOUR = re.compile(r"#[\da-fA-F]{6}")
CSS_WIDE = {"inherit", "initial", "unset", "revert", "revert-layer"}
FILTERS = {"blur", "brightness", "contrast", "drop-shadow", "grayscale", "hue-rotate", "invert", "opacity"}
FILTERS |= {"saturate", "sepia"}
FONT_SIZES = "xx-small x-small small medium large x-large xx-large smaller larger"
DISPLAYS = "inline block none inline-block flex inline-flex grid inline-grid table list-item flow-root"
BLEND_MODES = (
    "normal multiply screen overlay darken lighten color-dodge color-burn hard-light soft-light difference exclusion"
    " hue saturation color luminosity"
)


Parser = Callable[[Tokens, Context], str]


@lru_cache(maxsize=4096)
def computed(name: str, declared_as: str, text: str, context: Context) -> str | None:
    """The value of a property, which may have been declared through a shorthand. None if it is invalid."""
    if declared_as in ("fill", "stroke") and HEX_COLOUR.fullmatch(text):
        return text
    tokens = values.tokenize(text)
    if len(tokens) == 1 and word(tokens[0]) in CSS_WIDE:
        return word(tokens[0])
    with suppress(*INVALID):
        if declared_as in SPLITTERS and not (tokens := SPLITTERS[declared_as](tokens).get(name, [])):
            return "initial"
        if tokens:
            return PROPERTIES[name](tokens, context)
    return None


def _text(tokens: Tokens, context: Context) -> str:
    return " ".join(token.serialize() for token in tokens)


def _one_of(words: str, otherwise: Parser | None = None) -> Parser:
    spellings = {each.lower(): each for each in words.split()}

    def parse(tokens: Tokens, context: Context) -> str:
        keyword = word(tokens[0]) if len(tokens) == 1 else ""
        return otherwise(tokens, context) if otherwise and keyword not in spellings else spellings[keyword]

    return parse


def _colour(tokens: Tokens, context: Context) -> str:
    [token] = tokens
    return values.colour(token, context)


_plain_paint = _one_of("none currentColor context-fill context-stroke", _colour)


def _link(fragment: str) -> str:
    """Quoted only if it must be, since resvg takes no quotes in `filter`."""
    name = unquote(fragment)
    return f'url("{name}")' if {*name} & {*" ()'"} else f"url({name})"


def _paint(tokens: Tokens, context: Context) -> str:
    if (target := values.url(tokens[0])) is None:
        return _plain_paint(tokens, context)
    fallback = _plain_paint(tokens[1:], context) if tokens[1:] else "none"
    return f"{_link(target)} {fallback}" if target.startswith("#") else fallback


def _number(tokens: Tokens, context: Context) -> str:
    [token] = tokens
    return repr(number(token, units={}))


def _length(tokens: Tokens, context: Context) -> str:
    [token] = tokens
    unit = "%" if token.type == "percentage" else getattr(token, "lower_unit", "")
    if unit in ("%", "em", "ex", "vw", "vh"):
        return f"{token.value}{'%' if unit[0] == 'v' else unit}"
    return repr(number(token, math.hypot(context.width, context.height) / math.sqrt(2)))


def _size(tokens: Tokens, context: Context) -> str:
    if (length := _length(tokens, context)).startswith("-"):
        raise ValueError(length)
    return length


def _dashes(tokens: Tokens, context: Context) -> str:
    return " ".join(_size([token], context) for token in tokens if word(token) != ",")


def _reference(tokens: Tokens, context: Context) -> str:
    target = values.url(tokens[0])
    if target is None and function(tokens[0]):
        raise UndrawableError(f"CSS {function(tokens[0])}()")
    if target is None:
        return _one_of("none")(tokens, context)
    if target.startswith("data:"):
        raise UndrawableError("CSS mask picture")
    return _link(target) if target.startswith("#") else "none"


def _filter(tokens: Tokens, context: Context) -> str:
    def argument(token: Token) -> str:
        with suppress(*INVALID):
            return values.colour(token, context)
        return repr(number(token)) if function(token) else token.serialize()

    return " ".join(
        f"{function(token)}({' '.join(map(argument, values.significant(token.arguments)))})"
        if function(token) in FILTERS
        else _reference([token], context)
        for token in tokens
    )


def _path(tokens: Tokens, context: Context) -> str:
    [token] = tokens
    [[data]] = split({"path": getattr(token, "arguments", [])}[function(token)])
    return str(data.value)


def _transform(tokens: Tokens, context: Context) -> str:
    """Left in CSS syntax, since percentages may depend on the element's own box."""
    svg_syntax(tokens, 1, 1)
    return serialize(tokens)


def _font(tokens: Tokens) -> dict[str, Tokens]:
    sizes = FONT_SIZES.split()
    at = [each.type in ("dimension", "percentage") or word(each) in sizes or bool(function(each)) for each in tokens]
    size = at.index(True)
    parts = {"font-size": [tokens[size]], "font-family": tokens[size + (3 if word(tokens[size + 1]) == "/" else 1) :]}
    for token in tokens[:size]:
        for name in ("font-style", "font-weight", "font-variant", "font-stretch"):
            if word(token) != "normal" and computed(name, name, token.serialize(), Context()):
                parts[name] = [token]
                break
    return parts


def _background(tokens: Tokens) -> dict[str, Tokens]:
    colours = [each for each in tokens if computed("color", "color", each.serialize(), Context())]
    images = [each for each in tokens if function(each).endswith("gradient") or values.url(each) is not None]
    placed = len(colours) + len(images) < sum(word(each) not in (",", "no-repeat", "repeat") for each in tokens)
    return {"background-color": colours, "background-image": images, "background-size": tokens if placed else []}


GEOMETRY = {
    "rect": {"x", "y", "width", "height", "rx", "ry"},
    "circle": {"cx", "cy", "r"},
    "ellipse": {"cx", "cy", "rx", "ry"},
    "path": {"d"},
    **{tag: {"x", "y", "width", "height"} for tag in ("image", "foreignObject")},
}
"""Properties that stand for attributes of these elements alone."""

ATTRIBUTES: dict[str, Parser] = {
    **dict.fromkeys(("fill", "stroke"), _paint),
    **dict.fromkeys(("color", "stop-color", "flood-color", "lighting-color"), _colour),
    **dict.fromkeys(("opacity", "fill-opacity", "stroke-opacity", "stop-opacity", "flood-opacity"), _number),
    **dict.fromkeys(("fill-rule", "clip-rule"), _one_of("nonzero evenodd")),
    **dict.fromkeys(("clip-path", "mask", "marker-start", "marker-mid", "marker-end"), _reference),
    **dict.fromkeys(("letter-spacing", "word-spacing"), _one_of("normal", _length)),
    **dict.fromkeys(("font-family", "font-stretch", "text-decoration", "paint-order", "transform-origin"), _text),
    **dict.fromkeys(("dominant-baseline", "alignment-baseline", "baseline-shift", "writing-mode", "direction"), _text),
    "stroke-width": _size,
    "stroke-dasharray": _one_of("none", _dashes),
    "stroke-dashoffset": _length,
    "stroke-miterlimit": _number,
    "stroke-linecap": _one_of("butt round square"),
    "stroke-linejoin": _one_of("miter round bevel"),
    "vector-effect": _one_of("none non-scaling-stroke"),
    "display": _one_of(f"{DISPLAYS} contents"),
    "visibility": _one_of("visible hidden collapse"),
    "overflow": _one_of("visible hidden scroll auto"),
    "filter": _filter,
    "mask-type": _one_of("luminance alpha"),
    "color-interpolation-filters": _one_of("auto sRGB linearRGB"),
    "shape-rendering": _one_of("auto optimizeSpeed crispEdges geometricPrecision"),
    "font-size": _one_of(FONT_SIZES, _size),
    "font-style": _one_of("normal italic oblique"),
    "font-variant": _one_of("normal small-caps"),
    "font-weight": _one_of("normal bold bolder lighter", lambda tokens, _: str(int(round(number(*tokens), -2)))),
    "text-anchor": _one_of("start middle end"),
}
"""Presentation attributes: the properties that may also be written as attributes, which is how resvg gets them."""

STYLE_ONLY: dict[str, Parser] = {
    "mix-blend-mode": _one_of(BLEND_MODES),
    "isolation": _one_of("auto isolate"),
    "font-kerning": _one_of("auto normal none"),
    "font-variation-settings": _text,
    "image-rendering": _one_of("auto optimizeSpeed optimizeQuality pixelated crisp-edges"),
}
"""resvg reads these from `style` alone."""

PROPERTIES: dict[str, Parser] = {
    **ATTRIBUTES,
    **STYLE_ONLY,
    **dict.fromkeys(("x", "y", "cx", "cy"), _length),
    **dict.fromkeys(("width", "height", "r", "rx", "ry"), _one_of("auto", _size)),
    **dict.fromkeys(("translate", "rotate", "scale", "background-image", "background-size", "border-radius"), _text),
    "d": _one_of("none", _path),
    "transform": _one_of("none", _transform),
    "transform-box": _one_of("view-box fill-box stroke-box content-box border-box"),
    "background-color": _colour,
    "color-scheme": _text,
    "text-transform": _one_of("none uppercase lowercase capitalize"),
    "white-space": _one_of("normal nowrap pre pre-wrap pre-line break-spaces"),
}
LONGHANDS = {
    "font": ("font-style", "font-variant", "font-weight", "font-stretch", "font-size", "font-family"),
    "background": ("background-color", "background-image", "background-size"),
    "marker": ("marker-start", "marker-mid", "marker-end"),
    "all": tuple(PROPERTIES),
    **dict.fromkeys(("mask-image", "-webkit-mask", "-webkit-mask-image"), ("mask",)),
    **{f"-webkit-{name}": (name,) for name in ("transform", "transform-origin", "clip-path", "filter")},
}
SPLITTERS: dict[str, Callable[[Tokens], dict[str, Tokens]]] = {"font": _font, "background": _background}
INITIAL = {
    **dict.fromkeys(("fill", "color"), "#000000ff"),
    **dict.fromkeys(("stroke", "stroke-dasharray", "text-transform", *LONGHANDS["marker"]), "none"),
    **dict.fromkeys(("fill-opacity", "stroke-opacity", "stroke-width"), "1"),
    **dict.fromkeys(("font-style", "font-variant", "font-weight", "font-stretch", "paint-order"), "normal"),
    **dict.fromkeys(("letter-spacing", "word-spacing", "stroke-dashoffset"), "0"),
    **dict.fromkeys(("fill-rule", "clip-rule"), "nonzero"),
    **{"stroke-linecap": "butt", "stroke-linejoin": "miter", "stroke-miterlimit": "4", "visibility": "visible"},
    **{"color-scheme": "normal", "font-size": "16", "font-family": "serif", "text-anchor": "start"},
}
"""Of the inherited properties. Any other takes its initial value by being left out."""
