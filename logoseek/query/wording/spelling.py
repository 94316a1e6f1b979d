"""The forms in which a word is compared: in Latin letters, by its shapes and by its sound."""

from __future__ import annotations

import re
import unicodedata

from anyascii import anyascii

_SIGNS = re.compile("[®™©℠℗]")
_WORD = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f\u0900-\u0dff]|['\u2019$@!€](?=[^\W_]))*")
_INITIALS = re.compile(r"\b[^\W\d_](?:[. ]+[^\W\d_]\b)+")
_NOT_PLAIN = re.compile("[^A-Z0-9]+")
_AS_LATIN = str.maketrans(
    "АВГЕЁЗИЙКМНОПРСТУХШЬЯІЈЅ" "ΑΒΔΕΖΗΙΚΛΜΝΞΟΠΡΣΤΥΧΩ" "0134578$@!€",
    "ABREEENNKMHONPCTYXWBRIJS" "ABAEZHIKAMNEONPETYXO" "OIEASTBSAIE",
)  # fmt: skip
"""The Latin letters that Cyrillic and Greek capitals, digits and signs are taken for."""
_ONE_SHAPE = str.maketrans("LVQ", "IUO")
"""Letters that a reader, human or not, mistakes for each other in one case or the other."""

_RESPELLINGS = {
    **{"PH": "F", "QU": "KW", "X": "KS", "WH": "W", "WR": "R", "TH": "T", "KH": "K", "CK": "K", "CHR": "KR"},
    **{"SCH": "X", "SH": "X", "TCH": "X", "CH": "X", "TS": "S", "TZ": "S", "DG": "J", "DZH": "J", "ZH": "J"},
    **{"CE": "SE", "CI": "SI", "CY": "SI", "CEE": "SI", "IGHT": "ITE", "GH": "G"},
    **{"EE": "I", "EA": "I", "EY": "I", "IE": "I", "OO": "U", "OU": "U", "EW": "U", "OA": "O", "AE": "E"},
    **{"YOU": "U", "TWO": "TO", "FOUR": "FOR", "EIGHT": "ATE"},
    **dict(zip("123456789", ("ONE", "TO", "TRI", "FOR", "FIVE", "SIKS", "SEVEN", "ATE", "NINE"), strict=True)),
}
"""Spellings of one sound, in English and its neighbours. X stands for the sounds of SH and CH."""
_SPELLING = re.compile("|".join(sorted(_RESPELLINGS, key=len, reverse=True)))
_ONE_SOUND = str.maketrans("CQZYW0", "KKSIVO")
_DOUBLED = re.compile(r"(.)(?=\1)")


def words_in(text: str) -> list[str]:
    """The words as they are written. Spaced or dotted letters, as in B.M.W., are one word."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _SIGNS.sub(" ", text))
    return _WORD.findall(_INITIALS.sub(lambda found: found[0].replace(".", "").replace(" ", ""), text))


def latin(word: str) -> str:
    """Capitals and digits only: accents are dropped, and other scripts are written as they sound."""
    if word.isascii() and word.isalnum():
        return word.upper()
    return _NOT_PLAIN.sub("", anyascii(word).upper())


def disguised(word: str) -> str:
    """What the word looks like to a reader of Latin letters: N1KE as NIKE. A number stays a number."""
    return latin(word if word.isdigit() else word.upper().translate(_AS_LATIN))


def shape(spelled: str) -> str:
    """A `latin` word, with one letter for all those that look alike."""
    return spelled.replace("RN", "M").replace("VV", "W").translate(_ONE_SHAPE)


def sound(spelled: str) -> str:
    """A `latin` word, respelled so that QUICK and KWIK agree. It keeps the vowels, which Metaphone drops."""
    respelled = _SPELLING.sub(lambda found: _RESPELLINGS[found[0]], spelled)
    return _DOUBLED.sub("", respelled.translate(_ONE_SOUND))
