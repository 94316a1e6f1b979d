"""Floors under the default preset's accuracy on the bundled sample. benchmarks/accuracy.py gives the real figures."""

import numpy as np
import pytest

from logoseek import Index, NewMark
from logoseek.evaluation.damage import DAMAGES
from logoseek.indexer.picture import Picture

DAMAGED_MARKS = 40


@pytest.fixture(scope="module")
def index(tmp_path_factory, sample_paths):
    with Index.open(tmp_path_factory.mktemp("sample"), create=True, cache=False) as index:
        assert not any(added.error for added in index.add_many(NewMark(path, path.stem) for path in sample_paths))
        yield index


def matches(hits):
    return {hit.id for hit in hits if hit.verdict == "match"}


def test_each_mark_matches_itself_and_no_other(index):
    found = {mark.id: matches(index.search(mark.picture)) for mark in index.marks()}
    assert found == {id: {id} for id in index}


@pytest.mark.parametrize(
    ("damage", "strength", "least_first", "least_matched"),
    [
        ("noise", 20, 39, 37),
        ("resolution", 4, 39, 38),
        ("occlusion", 10, 39, 35),
        ("swirl", 5, 36, 20),
        ("rotation", 30, 39, 38),
        ("cropped-rotation", 20, 39, 33),
        ("scale", 1.15, 39, 34),
    ],
)
def test_damaged_copies_find_their_marks(index, damage, strength, least_first, least_matched):
    random = np.random.default_rng(0)
    found = {
        mark.id: index.search(DAMAGES[damage].apply(Picture.from_bytes(mark.picture).rgb, strength, random))
        for mark in list(index.marks())[:: len(index) // DAMAGED_MARKS]
    }
    assert sum(hits[0].id == id for id, hits in found.items()) >= least_first
    assert sum(id in matches(hits) for id, hits in found.items()) >= least_matched
    assert {(id, other) for id, hits in found.items() for other in matches(hits) - {id}} == set()
