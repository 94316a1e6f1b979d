"""CSS custom properties, and var()."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

from tinycss2 import parse_component_value_list

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits
from logoseek.indexer.decode.svg.tree import Allowance
from logoseek.indexer.decode.svg.values import Token, Tokens, function, significant

USES_VARIABLE = re.compile(r"var\(", re.IGNORECASE)


def with_variables(inherited: dict[str, str], declared: dict[str, str], used: Allowance) -> dict[str, str]:
    """An element's custom properties. Those that refer to themselves or to a missing one are left out."""
    pending = {name: text for name, text in declared.items() if text.strip() not in ("inherit", "unset")}
    values = {name: text for name, text in inherited.items() if name not in pending}

    def value(name: str) -> str:
        if name in pending and (text := pending.pop(name)).strip() != "initial":
            values[name] = substituted(text, value, used) if USES_VARIABLE.search(text) else text
        return values[name]

    for name in declared:
        with suppress(KeyError):
            value(name)
    return values


def substituted(text: str, value: Callable[[str], str], used: Allowance) -> str:
    """The text with each var() replaced. Raises KeyError if one has neither a value nor a fallback."""

    def join(tokens: Tokens) -> str:
        result = "".join(map(replace, tokens))
        if len(result) > limits.MAX_CSS_VALUE:
            raise PictureError(f"a CSS value in the SVG is past the limit of {limits.MAX_CSS_VALUE:,} characters")
        return result

    def replace(token: Token) -> str:
        if token.type == "() block":
            return f"({join(token.content)})"
        if function(token) != "var":
            return f"{token.name}({join(token.arguments)})" if function(token) else token.serialize()
        try:
            found = value(next((each.serialize() for each in significant(token.arguments)), ""))
        except KeyError:
            if "," not in token.arguments:
                raise
            found = join(token.arguments[token.arguments.index(",") + 1 :])
        used.spend(len(found))
        return f" {found} "

    return join(parse_component_value_list(text))
