"""Values as people read them, in the terminal and in reports."""

from __future__ import annotations

import json
import re
from typing import Any

from logoseek.results import Pose

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: Any) -> str:
    """A value on one line, with control characters, direction overrides and undecodable bytes spelled out."""
    if isinstance(value, list | tuple):
        return "; ".join(map(plain, value))
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)
    return _UNPRINTABLE.sub(lambda found: _spelled(found[0]), text)


def _spelled(character: str) -> str:
    return f"\\x{ord(character) - 0xDC00:02x}" if "\udc80" <= character <= "\udcff" else ascii(character)[1:-1]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def pose_words(pose: Pose) -> str:
    turn = (round(pose.degrees) + 180) % 360 - 180
    return ", ".join(["mirrored"] * pose.mirrored + [f"turned {turn}°"] * bool(turn)) or "upright"


def file_words(file: Any) -> str:
    """A `duplicates.File` in a few words."""
    facts = [file.format, f"{file.width} x {file.height}", file.bytes and counted(file.bytes, "byte")]
    facts += [file.missing and "the file is gone", file.identical_to and f"identical to {file.identical_to}"]
    return ", ".join(filter(None, facts))
