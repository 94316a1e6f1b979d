"""What the operator of a service chooses."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from logoseek.errors import UsageError

MIB = 1 << 20


@dataclass(frozen=True)
class Settings:
    token: str | None = field(default=None, repr=False)
    """What callers must send as a bearer token. Without one, only requests addressed to loopback are answered."""
    preset: str = "default"
    """For requests that name none: a preset's name, or an ensemble's TOML file."""
    readonly: bool = False
    body_bytes: int = 64 * MIB
    body_seconds: float = 120.0
    """How long a caller may take to send a body."""
    requests: int = 256
    """How many requests may be in hand at once. More are turned away."""
    buffered_bytes: int = 512 * MIB
    """The most that all their bodies may hold together, or one body if that is larger."""

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise UsageError("a token is ASCII letters, digits and punctuation, with no spaces, and is not empty")
