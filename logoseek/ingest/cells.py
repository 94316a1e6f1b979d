"""A workbook's cell as the text that a spreadsheet shows. The number formats are those of ECMA-376, 18.8.31."""

from __future__ import annotations

import datetime
import decimal
import functools
import re
from typing import Any

MAX_FORMAT_LENGTH = 255  # Excel's own limit
PLACEHOLDERS = ("0", "#", "?")
DATE_CODES = {"y": "yyYY", "m": "mmbB", "d": "ddaA"}
"""The codes of strftime for a letter that is written once, twice, three times, or more."""

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|y+|m+|d+|.', re.IGNORECASE)
# Excel escapes only control characters and the underscore. logo_x1200_.png is a name, which openpyxl has unescaped.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)


class ShownNumber(str):
    """The text of a cell that holds a number, so that its decimal mark is known to be a point."""


def shown(value: Any, number_format: str) -> str:
    """Whole dates are the exception: they come as ISO 8601, since their look depends on the reader's locale."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return ShownNumber(_number(value, _tokens(number_format)))
    if isinstance(value, datetime.datetime):
        return _date(value, _tokens(number_format))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), str(value))


@functools.lru_cache(maxsize=256)
def _tokens(number_format: str) -> tuple[str, ...]:
    """The format's first section, which is for positive numbers."""
    tokens = (*_TOKEN.findall(number_format[:MAX_FORMAT_LENGTH]), ";")
    return tokens[: tokens.index(";")]


def _literal(token: str) -> str:
    """Colours, locales and padding print nothing. [$€-407] prints its sign."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.strip('"').removeprefix("\\")


def _date(moment: datetime.datetime, tokens: tuple[str, ...]) -> str:
    codes = {token[0].lower() for token in tokens}
    if "h" in codes or codes.isdisjoint(DATE_CODES):
        return moment.isoformat().removesuffix("T00:00:00")
    if codes.issuperset(DATE_CODES):
        return moment.date().isoformat()
    pieces = []
    for token in tokens:
        forms = DATE_CODES.get(token[0].lower())
        piece = moment.strftime("%" + forms[: len(token)][-1]) if forms else _literal(token)
        pieces.append(piece.lstrip("0") if token.lower() in ("d", "m") else piece)
    return "".join(pieces)


def _number(value: float, tokens: tuple[str, ...]) -> str:
    """Scientific, fractional, scaled and conditional formats give the number in full."""
    general = f"{value:.15G}"
    if not abs(value) < 1e15:  # A spreadsheet has rounded it, and the exponent says so.
        return general
    number = decimal.Decimal(general)
    codes = "".join(token if len(token) == 1 or token[:2] in ("[<", "[>", "[=") else "'" for token in tokens)
    if not re.search("[0#?]", codes) or re.search(r"[Ee][-+]|\?/|,(?![0#?])|\[", codes):
        if not any(token.lower() == "general" for token in tokens):
            return f"{number:f}"
        return "".join(f"{number:f}" if token.lower() == "general" else _literal(token) for token in tokens)
    point = codes.index(".") if "." in codes else len(codes)
    places = sum(token in PLACEHOLDERS for token in tokens[point:])
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        whole, _, fraction = f"{abs(number) * 100 ** codes.count('%'):.{places}f}".partition(".")
    whole = f"{int(whole):,}" if "," in codes else whole
    whole = whole.lstrip("0").zfill(codes[:point].count("0"))
    fraction = fraction.rstrip("0").ljust(codes[point:].count("0"), "0")
    before = _filled([token for token in tokens[:point] if token != ","], whole)
    after = _filled(list(tokens[point + 1 :]), fraction)
    return f"{'-' * (value < 0)}{before}{'.' * bool(fraction)}{after}"


def _filled(tokens: list[str], digits: str) -> str:
    """Digits fill the placeholders from the right, and the leftmost takes all that remain."""
    pieces, left = [], sum(token in PLACEHOLDERS for token in tokens)
    for token in reversed(tokens):
        if token in PLACEHOLDERS:
            left -= 1
            digits, piece = (digits[:-1], digits[-1:]) if left else ("", digits)
        else:
            piece = _literal(token)
        pieces.append(piece)
    return "".join(reversed(pieces)) + digits
