"""What a worker and its parent say to each other: a one-byte tag, then for some tags a sized message."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from typing import IO, Any

NEXT = b"n"  # the worker starts on its next item
TAKE = b"t"  # the worker asks for memory, and waits for any message in answer
GIVE = b"g"  # the worker returns that memory
DONE = b"d"  # followed by the pickled outcome of each item
LENGTH_BYTES = 8


@dataclass(frozen=True)
class Task:
    """A pickled function, with the parent's surroundings at the time of the call."""

    function: bytes
    folder: str
    path: tuple[str, ...]


@dataclass(frozen=True)
class Fault:
    """An exception that is no LogoseekError. It is a bug, so the parent raises it and the batch ends."""

    error: BaseException


def send(stream: IO[bytes], message: Any, tag: bytes = b"") -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    stream.write(tag + len(data).to_bytes(LENGTH_BYTES, "little"))
    stream.write(data)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """The next message. EOFError if the other side has gone."""
    length = int.from_bytes(stream.read(LENGTH_BYTES), "little")
    data = stream.read(length)
    if length == 0 or len(data) < length:
        raise EOFError
    return pickle.loads(data)
