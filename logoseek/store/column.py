"""Which marks meet a condition, in a few array operations on its field however many marks there are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np

from logoseek.store import codec, fields
from logoseek.store.texts import Texts
from logoseek.where import AmbiguousDate, AnyOf, Between, Condition, UnknownField
from logoseek.where.values import Kind, Span, Value, fold, items, pad_code, spans

_WILDCARD = re.compile(r"(?<!\[)\*|\*(?!\])")
_SPECIAL = re.compile(r"[*\\]|\d,\d")


def _named(words: str) -> re.Pattern:
    return re.compile(rf"(?<![a-z])(?:{words})s?(?![a-z])", re.IGNORECASE)


# Only a field's name can tell whether 9.50 is 9.5, as in a price, or something else, as in a version.
_AMOUNTS = _named("price|fee|cost|amount|total")
_CODES = _named("version|ver|release|revision|edition|section|vienna|locarno|class|code|id|no|nr|number|ref|reg|serial")


def has_wildcard(typed: str) -> bool:
    return _WILDCARD.search(fold(typed)) is not None


class Column:
    """The entries of one field. Masks are (size,) bool by mark number."""

    def __init__(self, field: str, entries: np.ndarray, texts: bytes | None, size: int) -> None:
        self.field, self.entries, self._size = field, entries, size
        self.has_texts, self.texts = texts is not None, Texts(texts or b"")
        self._kinds: dict[Kind, bool] = {}

    def passing(self, condition: Condition) -> np.ndarray:
        if isinstance(condition, Between):
            return self._between(condition.spans)
        plain, others = self._sorted_out(condition.values)
        mask = self._marks(self._equal(plain.values()))
        for typed in others:
            mask |= self._having(typed)
        return ~mask if condition.negated else mask

    def lacking(self, values: Sequence[str]) -> list[str]:
        """Those of the values that no mark has."""
        plain, others = self._sorted_out(values)
        present = set(np.unique(self.entries["text"][self._equal(plain.values())]).tolist())
        lacking = [typed for typed, digest in plain.items() if digest not in present]
        return lacking + [typed for typed in others if not self._having(typed).any()]

    def holds(self, kind: Kind) -> bool:
        if kind not in self._kinds:
            self._kinds[kind] = bool((self.entries["kind"] == int(kind)).any())
        return self._kinds[kind]

    def _sorted_out(self, values: Sequence[str]) -> tuple[dict[str, int], list[str]]:
        """The digests of the values that have one reading, which are all looked for in one pass; and the others."""
        plain, others = {}, []
        for typed in values:
            value = Value.of(typed)
            is_word = not _SPECIAL.search(fold(typed)) and items(typed) == [typed]
            if not is_word or _is_fraction(value) or self._periods(typed):
                others.append(typed)
            else:
                plain[typed] = fields.digest(value)
        return plain, others

    def _having(self, typed: str) -> np.ndarray:
        """The marks that have a value or, if it is a list, every item of it."""
        mask, listed = self._marks(self._matching(typed)), items(typed)
        if (unescaped := re.sub(r"\\[nrt]", "\n", typed)) != typed:  # Line breaks are printed as \n.
            mask |= self._having(unescaped)
        if listed and listed != [typed]:
            common = np.ones(self._size, bool)
            for item in dict.fromkeys(listed):
                if common.any():
                    common &= self._marks(self._matching(item))
            mask |= common
        elif re.fullmatch(r"\d+(,\d+)+", typed):  # 101,205 may be one number or two.
            pieces = typed.split(",")
            if not mask.any() or not self.lacking(pieces):
                mask |= self.passing(AnyOf(self.field, tuple(pieces)))
        return mask

    def _matching(self, typed: str) -> np.ndarray:
        """An index of the entries that are one value."""
        if has_wildcard(typed):
            patterns = {fold(typed), pad_code(fold(typed))}
            pieces = [[codec.text_bytes(_literal(piece)) for piece in _WILDCARD.split(each)] for each in patterns]
            return np.concatenate([self.texts.matching(each) for each in pieces])
        value = Value.of(_literal(typed))
        met = self._equal([fields.digest(value)])
        if _is_fraction(value) and not _CODES.search(self.field) and (_AMOUNTS.search(self.field) or not met.any()):
            met |= self._within(Span(Kind.NUMBER, value.order, value.order))
        dated = [found for found in map(self._within, self._periods(typed)) if found.any()]
        if len(dated) > 1:
            raise AmbiguousDate.of(self.field, typed)
        return met | dated[0] if dated else met

    def _periods(self, typed: str) -> list[Span]:
        return [span for span in spans(typed) if span.kind is Kind.DATE and self.holds(Kind.DATE)]

    def _between(self, bounds: Sequence[Span]) -> np.ndarray:
        usable = [span for span in bounds if self.holds(span.kind)]
        if not usable:
            what = " or ".join("numbers" if span.kind is Kind.NUMBER else "dates" for span in bounds)
            raise UnknownField(f"the range on {self.field!r} compares {what}, and that field holds none")
        return self._marks(np.logical_or.reduce([self._within(span) for span in usable]))

    def _equal(self, digests: Iterable[int]) -> np.ndarray:
        return np.isin(self.entries["text"], np.fromiter(digests, np.uint64))

    def _within(self, span: Span) -> np.ndarray:
        order = self.entries["order"]
        return (self.entries["kind"] == int(span.kind)) & (order >= span.low) & (order <= span.high)

    def _marks(self, entries: np.ndarray) -> np.ndarray:
        mask = np.zeros(self._size, bool)
        mask[self.entries["number"][entries]] = True
        return mask


def _is_fraction(value: Value) -> bool:
    return value.kind is Kind.NUMBER and not value.text.lstrip("-").isdigit()


def _literal(text: str) -> str:
    return text.replace("[*]", "*")
