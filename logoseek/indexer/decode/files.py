"""Open and read a picture's file, within the limit on its length."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import xxhash

from logoseek.errors import PictureError
from logoseek.indexer.decode import limits, sniff

READ_STEP = 1 << 20


@contextmanager
def opened(form: str | bytes) -> Iterator[tuple[IO[bytes], str]]:
    """The file and its format."""
    with io.BytesIO(form) if isinstance(form, bytes) else open_file(Path(form)) as stream:
        head = stream.read(sniff.HEAD_BYTES)
        if len(head) < sniff.HEAD_BYTES:
            yield io.BytesIO(head), sniff.readable(head)
        else:
            limits.check_bytes(stream.seek(0, os.SEEK_END))
            stream.seek(0)
            yield stream, sniff.readable(head)


def open_file(path: Path) -> IO[bytes]:
    """Pipes and devices are refused unopened, since opening one can block for ever."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            return path.open("rb")
    except FileNotFoundError:
        raise PictureError("there is no such file") from None
    except (OSError, ValueError) as error:
        raise PictureError(f"the file cannot be read ({getattr(error, 'strerror', error)})") from None
    raise PictureError("this is a folder, not a file" if stat.S_ISDIR(mode) else "this is not a regular file")


def head_of(path: Path) -> bytes:
    try:
        with open_file(path) as stream:
            return stream.read(sniff.HEAD_BYTES)
    except (PictureError, OSError):
        return b""


def read_all(stream: Any) -> bytes:
    """The whole of a file that can seek, wherever it stands, as Pillow takes it. Otherwise what is left."""
    data = io.BytesIO()
    try:
        if hasattr(stream, "seekable") and stream.seekable():
            if isinstance(stream, io.BytesIO | io.BufferedReader | io.FileIO):
                limits.check_bytes(stream.seek(0, os.SEEK_END))
            stream.seek(0)
        while piece := stream.read(READ_STEP):
            data.write(piece)
            limits.check_bytes(data.tell())
    except PictureError:
        raise
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise PictureError(f"the file cannot be read ({error})") from error
    return data.getvalue()


def identity(stream: IO[bytes]) -> Hashable:
    """A key that changes with a file's content. A file on disk is not read for it."""
    if isinstance(stream, io.BytesIO):
        return xxhash.xxh3_128_digest(stream.getvalue())
    status = os.fstat(stream.fileno())
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
