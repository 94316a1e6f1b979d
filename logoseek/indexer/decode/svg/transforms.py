"""CSS transforms, written as the `transform` attribute that resvg reads."""

from __future__ import annotations

import math
import re
from contextlib import suppress

from logoseek.indexer.decode.svg.geometry import numbers
from logoseek.indexer.decode.svg.values import (
    INVALID,
    Tokens,
    UndrawableError,
    angle,
    function,
    number,
    position,
    split,
    tokenize,
)
from logoseek.indexer.decode.view import Box

SCALING = re.compile(r"(scale|matrix)\s*\(([^)]*)")


def attribute(style: dict[str, str], own: str, box: Box) -> str:
    """All of an element's transform properties in one. `own` is its attribute, and `box` its reference box."""
    steps = []
    for name in ("translate", "rotate", "scale"):
        with suppress(*INVALID):
            steps.append(svg_syntax(tokenize(f"{name}({','.join(style[name].split())})"), box.width, box.height))
    if "transform" in style:
        own = "" if style["transform"] == "none" else svg_syntax(tokenize(style["transform"]), box.width, box.height)
    x = y = 0.0
    with suppress(*INVALID):
        x, y = position(tokenize(style["transform-origin"]), box.width, box.height)
    x, y = x + box.x, y + box.y
    return f"translate({x} {y}) {' '.join(steps)} {own} translate({-x} {-y})"


def svg_syntax(functions: Tokens, width: float, height: float) -> str:
    return " ".join(_step(function(each), split(getattr(each, "arguments", [])), width, height) for each in functions)


def _step(name: str, parts: list[Tokens], width: float, height: float) -> str:
    arguments = [token for [token] in parts]
    if name in ("perspective", "rotate3d"):
        raise UndrawableError(f"CSS {name}()")
    if not name.startswith(("matrix", "scale")) and any(each.type == "number" and each.value for each in arguments):
        raise ValueError("a length or an angle needs its unit")
    if name in ("matrix", "matrix3d"):
        chosen = {("matrix", 6): range(6), ("matrix3d", 16): (0, 1, 4, 5, 12, 13)}[name, len(arguments)]
        return f"matrix({' '.join(repr(number(arguments[at])) for at in chosen)})"
    if name in ("rotate", "rotatez", "rotatex", "rotatey"):
        [turn] = map(angle, arguments)
        seen = math.cos(math.radians(turn))
        return {"rotatex": f"scale(1 {seen})", "rotatey": f"scale({seen} 1)"}.get(name, f"rotate({turn})")
    kind = name.removesuffix("3d").rstrip("xyz")
    neutral = tokenize({"translate": "0", "skew": "0", "scale": "1"}[kind])[0]
    by_axis = {"x": [arguments[0], neutral], "y": [neutral, arguments[0]], "z": [neutral, neutral]}
    x, y = by_axis.get(name[-1], [*arguments, arguments[0] if kind == "scale" else neutral])[:2]
    if kind == "skew":
        return f"matrix(1 {math.tan(math.radians(angle(y)))} {math.tan(math.radians(angle(x)))} 1 0 0)"
    return (
        f"scale({number(x)} {number(y)})" if kind == "scale" else f"translate({number(x, width)} {number(y, height)})"
    )


def magnification(transform: str) -> float:
    """The mean factor by which a `transform` attribute lengthens a line."""
    area = 1.0
    for name, arguments in SCALING.findall(transform):
        with suppress(*INVALID):
            m = numbers(arguments)
            area *= m[0] * m[-1] if name == "scale" else m[0] * m[3] - m[1] * m[2]
    return math.sqrt(abs(area)) or 1
