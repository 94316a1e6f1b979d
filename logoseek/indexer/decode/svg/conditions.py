"""@media and @supports, answered as by a desktop browser in light mode."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from contextlib import suppress

from cssselect2 import SelectorError, compile_selector_list
from tinycss2 import serialize

from logoseek.indexer.decode.svg.geometry import PIXELS_PER_UNIT
from logoseek.indexer.decode.svg.properties import LONGHANDS, PROPERTIES, computed
from logoseek.indexer.decode.svg.values import (
    INVALID,
    Context,
    Token,
    Tokens,
    UndrawableError,
    number,
    significant,
    split,
    word,
)

VIEWPORT_SIDE = 480
"""The longer side, in pixels. A logo that drops its details when it is small keeps them at this size."""
FEATURES = {
    **{f"prefers-{name}": "no-preference" for name in ("contrast", "reduced-motion", "reduced-transparency")},
    **{"prefers-color-scheme": "light", "forced-colors": "none", "color-gamut": "srgb", "dynamic-range": "standard"},
    **{"hover": "hover", "any-hover": "hover", "pointer": "fine", "any-pointer": "fine", "scripting": "none"},
}
UNITS = PIXELS_PER_UNIT | {"dppx": 1, "x": 1, "dpi": 1 / 96, "dpcm": 2.54 / 96}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
OTHER_PROPERTIES = (
    *("--", "-webkit-", "animation", "aspect-ratio", "backdrop-filter", "background", "border"),
    *("contain", "flex", "font", "gap", "grid", "inset", "mask", "object-", "offset", "position", "transition"),
)
"""How the names start that style sheets test for and that do not affect a drawing."""


def media_matches(query: Tokens, size: tuple[float, float]) -> bool:
    width, height = (VIEWPORT_SIDE * side / max(size) for side in size)
    ranges = {"width": width, "height": height, "aspect-ratio": width / height, "color": 8, "monochrome": 0}
    ranges |= {"resolution": 1, "device-pixel-ratio": 1, "device-width": 1920, "device-height": 1080}
    keywords = FEATURES | {"orientation": "landscape" if width > height else "portrait"}

    def amount(tokens: Tokens) -> float:
        if word(tokens[0]):
            return ranges[word(tokens[0])]
        return number(tokens[0], units=UNITS) / (number(tokens[2]) if tokens[1:] else 1)

    def feature(token: Token) -> bool:
        if token.type != "() block":
            return word(token) in ("all", "screen")
        tokens = significant(token.content)
        name = word(tokens[0]).removeprefix("-webkit-")
        if len(tokens) == 1:
            return (ranges | keywords)[name] not in (0, "none", "no-preference")
        if word(tokens[1]) != ":":
            runs = [list(run) for _, run in itertools.groupby(tokens, lambda each: word(each) in COMPARISONS)]
            steps = zip(runs[::2], runs[1::2], runs[2::2], strict=False)
            return all(COMPARISONS["".join(map(word, sign))](amount(a), amount(b)) for a, sign, b in steps)
        if name in keywords:
            return keywords[name] == word(tokens[2])
        sign = {"min-": ">=", "max-": "<="}.get(name[:4])
        return COMPARISONS[sign or "="](ranges[name[4:] if sign else name], amount(tokens[2:]))

    return not significant(query) or any(_holds(part, feature) for part in split(query))


def supports(condition: Tokens) -> bool:
    return _holds(significant(condition), _supported)


def _supported(token: Token) -> bool:
    if token.type == "function":
        with suppress(SelectorError, NotImplementedError):
            return token.lower_name == "selector" and bool(compile_selector_list(token.arguments))
        return False
    [name], _ = split(getattr(token, "content", []), ":")
    declared_as, text = word(name), serialize(token.content).partition(":")[2]
    longhand = LONGHANDS.get(declared_as, [declared_as])[0]
    if longhand not in PROPERTIES:
        return declared_as.startswith(OTHER_PROPERTIES)
    with suppress(UndrawableError):
        return "var(" in text or computed(longhand, declared_as, text, Context()) is not None
    return True


def _holds(condition: Tokens, test: Callable[[Token], bool]) -> bool:
    """Tests joined by `not`, `and`, `or` and brackets. A condition that cannot be understood is false."""

    def term(token: Token) -> bool:
        inner = significant(token.content) if token.type == "() block" else []
        return joined(inner) if inner and (inner[0].type == "() block" or word(inner[0]) == "not") else test(token)

    def joined(tokens: Tokens) -> bool:
        if word(tokens[0]) in ("not", "only"):
            return joined(tokens[1:]) == (word(tokens[0]) == "only")
        if len(tokens) == 1:
            return term(tokens[0])
        for joiner, combine in (("or", any), ("and", all)):
            if len(parts := split(tokens, joiner)) > 1:
                return combine(map(joined, parts))
        return False

    with suppress(*INVALID):
        return joined(condition)
    return False
