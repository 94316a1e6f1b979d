"""CSS numbers and colours, from tinycss2's tokens. A value that a browser would reject raises one of INVALID."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import tinycss2
from tinycss2.color4 import parse_color

from logoseek.indexer.decode.svg.geometry import PIXELS_PER_UNIT

Token = Any
Tokens = list[Token]
INVALID = (ValueError, LookupError, ArithmeticError, TypeError)

DEGREES_PER_UNIT = {"deg": 1, "grad": 0.9, "rad": 180 / math.pi, "turn": 360}
MATH = {"calc": lambda value: value, "min": min, "max": max, "clamp": lambda low, x, high: max(low, min(x, high))}
SIDES = {"left": 0, "top": 0, "center": 0.5, "right": 1, "bottom": 1}
SYSTEM_COLOURS = {
    **dict.fromkeys(("canvas", "field", "window", "accentcolortext", "highlighttext"), "white"),
    **dict.fromkeys(("canvastext", "fieldtext", "windowtext", "buttontext", "buttonborder", "marktext"), "black"),
    **dict.fromkeys(("accentcolor", "highlight"), "#0075ff"),
    **{"linktext": "#00e", "visitedtext": "#551a8b", "graytext": "gray", "buttonface": "#efefef", "mark": "yellow"},
}
# The names of a relative colour's channels, and their ranges as multiples of coloraide's.
CHANNELS = {
    "rgb": {"r": 255, "g": 255, "b": 255},
    "hsl": {"h": 1, "s": 100, "l": 100},
    "hwb": {"h": 1, "w": 100, "b": 100},
    **{space: dict.fromkeys(space[-3:], 1) for space in ("lab", "lch", "oklab", "oklch")},
}


class Context(NamedTuple):
    """What a value may depend on: `currentColor`, the colour scheme, and the viewport for percentages."""

    colour: str = "#000000ff"
    dark: bool = False
    width: float = 100
    height: float = 100


class UndrawableError(Exception):
    """Something that a browser draws and logoseek cannot. The message names it."""


def tokenize(text: str) -> Tokens:
    return significant(tinycss2.parse_component_value_list(text))


def significant(tokens: Tokens) -> Tokens:
    return [token for token in tokens if token.type not in ("whitespace", "comment")]


def split(tokens: Tokens, separator: str = ",") -> list[Tokens]:
    parts: list[Tokens] = [[]]
    for token in significant(tokens):
        if word(token) == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def word(token: Token) -> str:
    """A keyword in lower case, or a punctuation mark. Any other token gives the empty string."""
    return token.lower_value if token.type == "ident" else token.value if token.type == "literal" else ""


def function(token: Token) -> str:
    return token.lower_name if token.type == "function" else ""


def url(token: Token) -> str | None:
    if function(token) == "url":
        return next((argument.value for argument in token.arguments if argument.type == "string"), "")
    return token.value if token.type == "url" else None


def number(token: Token, whole: float = 1, units: dict[str, float] = PIXELS_PER_UNIT) -> float:
    """A number, a length in pixels or a percentage of `whole`, with any calc() worked out."""
    if token.type == "number":
        return token.value
    if token.type == "percentage":
        return token.value * whole / 100
    if token.type == "dimension":
        return token.value * units[token.lower_unit]
    if token.type == "() block":
        return _sum(significant(token.content), whole, units)
    return MATH[function(token)](*(_sum(part, whole, units) for part in split(token.arguments)))  # type: ignore[operator]


def _sum(tokens: Tokens, whole: float, units: dict[str, float]) -> float:
    terms = [number(tokens[0], whole, units)]
    for sign, operand in zip(map(word, tokens[1::2]), tokens[2::2], strict=True):
        value = number(operand, whole, units)
        if sign in ("*", "/"):
            terms[-1] *= value if sign == "*" else 1 / value
        else:
            terms.append({"+": value, "-": -value}[sign])
    return sum(terms)


def angle(token: Token) -> float:
    return number(token, 360, DEGREES_PER_UNIT)


def position(tokens: Tokens, width: float, height: float) -> tuple[float, float]:
    """A point in a box, as in `top left`, `50% 4px` or `center`."""
    x, y = [*tokens, *tokenize("center center")][:2]
    if word(x) in ("top", "bottom") or word(y) in ("left", "right"):
        x, y = y, x
    across, down = (SIDES[word(at)] * side if word(at) else number(at, side) for at, side in ((x, width), (y, height)))
    return across, down


def colour(token: Token, context: Context) -> str:
    """Any CSS colour as #rrggbbaa. What lies outside sRGB is clipped, as browsers clip it."""
    text = _absolute(token, context)
    parsed = parse_color(text)
    if parsed is None:
        raise ValueError(text)
    channels = parsed.to("srgb").coordinates if parsed.space in ("srgb", "hsl", "hwb") else _in_space(text, "srgb")
    return "#" + "".join(f"{int(255 * min(max(value or 0, 0), 1) + 0.5):02x}" for value in (*channels, parsed.alpha))


def _absolute(token: Token, context: Context) -> str:
    """The colour with nothing left in it that refers to another."""
    name = function(token)
    if not name:
        return context.colour if word(token) == "currentcolor" else SYSTEM_COLOURS.get(word(token), token.serialize())
    if name == "light-dark":
        [light], [dark] = split(token.arguments)
        return _absolute(dark if context.dark else light, context)
    if name == "color-mix":
        return _mix(split(token.arguments), context)
    arguments = significant(token.arguments)
    if word(arguments[0]) == "from":
        origin, arguments = _absolute(arguments[1], context), arguments[2:]
        space = word(arguments[0]) if name == "color" else name.removesuffix("a")
        ranges = CHANNELS.get(space) or dict.fromkeys("xyz" if "xyz" in space else "rgb", 1)
        values = zip(ranges.items(), _in_space(origin, space), strict=True)
        channels = {key: value * scale for (key, scale), value in values} | {"alpha": _coloraide(origin).alpha()}
        arguments = _with_channels(arguments + ([] if "/" in arguments else tokenize("/ alpha")), channels)
    return f"{name}({' '.join(map(_calculated, arguments))})"


def _calculated(token: Token) -> str:
    if function(token) not in MATH:
        return token.serialize()
    return f"{number(token, 100, DEGREES_PER_UNIT):f}{'%' * ('%' in token.serialize())}"


def _with_channels(tokens: Tokens, channels: dict[str, float]) -> Tokens:
    for token in tokens:
        if inner := getattr(token, "arguments", None) or getattr(token, "content", None):
            inner[:] = _with_channels(inner, channels)
    return [tokenize(f"{channels[word(token)]:f}")[0] if word(token) in channels else token for token in tokens]


def _mix(parts: list[Tokens], context: Context) -> str:
    *method, first, second = parts
    _, space, *hue = map(word, method[0]) if method else ("in", "oklab")
    colours, shares = [], []
    for part in (first, second):
        *share, token = sorted(part, key=lambda each: each.type != "percentage" and function(each) not in MATH)
        colours.append(_coloraide(_absolute(token, context)))
        shares.append(number(share[0]) if share else None)
    rest = 1 - sum(filter(None, shares)) if any(share is not None for share in shares) else 0.5
    one, other = (rest if share is None else share for share in shares)
    mixed = colours[0].mix(colours[1], other / (one + other), space=_space(space), hue=hue[0] if hue else "shorter")
    red, green, blue = mixed.convert("srgb").coords(nans=False)
    return f"color(srgb {red:f} {green:f} {blue:f} / {mixed.alpha(nans=False) * min(1, one + other):f})"


def _in_space(text: str, space: str) -> list[float]:
    return _coloraide(text).convert(_space(space)).coords(nans=False)


def _space(name: str) -> str:
    return {"rgb": "srgb", "xyz": "xyz-d65"}.get(name, name)


def _coloraide(text: str) -> Any:
    from coloraide import Color  # Slow to import, and most files keep to sRGB.

    return Color(text)
