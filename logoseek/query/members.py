"""The members that an ensemble file can name."""

from __future__ import annotations

from logoseek.indexer.ami import Ami
from logoseek.indexer.colour import Colour
from logoseek.indexer.embedding import Embedding
from logoseek.indexer.layout import Layout
from logoseek.indexer.member import Member
from logoseek.indexer.phase import Phase
from logoseek.indexer.pixels import Pixels
from logoseek.indexer.tone import Tone
from logoseek.indexer.wavelet import Wavelet
from logoseek.query.detail import Detail
from logoseek.query.hausdorff import Hausdorff
from logoseek.query.keypoints import Keypoints
from logoseek.query.negative import Negative
from logoseek.query.outline import Outline

MEMBERS: dict[str, type[Member]] = {
    member.name: member
    for member in (
        Wavelet,
        Ami,
        Colour,
        Phase,
        Layout,
        Tone,
        Hausdorff,
        Negative,
        Outline,
        Keypoints,
        Detail,
        Pixels,
        Embedding,
    )
}
