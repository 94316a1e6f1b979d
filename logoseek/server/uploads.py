"""What the service's workers do with uploaded files. Workers import this, so it imports neither FAISS nor FastAPI."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2

from logoseek.errors import LogoseekError, PictureError
from logoseek.indexer.decode import decode
from logoseek.indexer.ground import flatten
from logoseek.indexer.picture import Crop, Picture
from logoseek.query.ensemble import Ensemble
from logoseek.query.find.hint import looks_whole
from logoseek.query.find.scan import Scan, read_whole, scan
from logoseek.query.presets import resolve
from logoseek.query.probe import Query, describe_query

WHITE = (255, 255, 255)


class Facts(NamedTuple):
    pages: int
    looks_whole: bool


@dataclass(frozen=True)
class Upload:
    """Always a file's content. A caller's text never gets here, where it would be taken for a path."""

    data: bytes
    crop: Crop | None = None
    page: int = 0

    def read(self) -> Picture:
        return Picture.read(self.data, crop=self.crop, page=self.page)

    def describe(self, preset: str | Ensemble) -> tuple[Query, Facts]:
        picture = self.read()
        return describe_query(picture, resolve(preset)), Facts(picture.pages, not self.crop and looks_whole(picture))

    def scan(self) -> Scan:
        return scan(self.data, self.crop, self.page)

    def read_whole(self) -> Picture:
        return read_whole(self.data, self.crop, self.page)

    def read_sharp(self) -> tuple[Picture, Picture]:
        """The working picture, and the same in more detail."""
        from logoseek.report.places import sharp

        return (picture := self.read()), sharp(self.data, picture, self.page)

    def preview(self) -> dict[str, Any]:
        from logoseek.report.images import data_uri, png

        decoded = decode(self.data, crop=self.crop, page=self.page)
        pixels, place = decoded.pixels, {"region": decoded.region, "size": decoded.size, "pages": decoded.pages}
        ground = flatten(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA))[1] if pixels.shape[2] == 4 else WHITE
        return {"image": data_uri(png(pixels)), "ground": "#" + bytes(map(round, ground)).hex(), **place}


def attempt(call: Callable[[], Any]) -> Any:
    """A file that trips a fault fails alone, not with the other callers' files that came in the same chunk."""
    try:
        return call()
    except (LogoseekError, MemoryError):
        raise
    except Exception:
        traceback.print_exc()
        raise PictureError("the picture cannot be analysed; the server's log has the cause") from None
