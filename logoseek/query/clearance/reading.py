"""A mark's lettering and figures, read back as a clearance search sees them."""

from __future__ import annotations

from logoseek.indexer.decode import Source
from logoseek.indexer.figures import named
from logoseek.indexer.lettering import text_of
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Crop, Picture
from logoseek.query.clearance.brief import Basis
from logoseek.query.presets import clearance
from logoseek.results import Reading


def read(picture: Source | Picture, *, crop: Crop | None = None, page: int = 0) -> Reading:
    """What a mark says and shows. The figures' Vienna codes are suggestions. It needs the `learned` extra."""
    whole, basis = plain_part(Picture.read(picture, crop=crop, page=page).rgb), Basis.of(clearance().carried)
    assert basis.lettering and basis.figures
    return Reading(text_of(basis.lettering.describe(whole)), named(basis.figures.describe(whole)))
