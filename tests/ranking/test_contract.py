"""What every member promises, whatever it measures."""

import pickle

import numpy as np
import pytest

from logoseek.indexer.member import Pairs, Signature
from logoseek.indexer.parts import split
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Picture
from logoseek.indexer.poses import TRANSFORMS
from logoseek.query import presets
from logoseek.query.members import MEMBERS

IN_PRESETS = [member for preset in presets.PRESETS.values() for stage in preset.stages for member in stage.members]
ALL = list(dict.fromkeys([*IN_PRESETS, *(kind() for kind in MEMBERS.values() if not kind.heavy)]))
COUNT = 8


def every_member(test):
    return pytest.mark.parametrize("member", ALL, ids=lambda member: member.name)(test)


def parts_of(member, rgbs):
    return [plain_part(rgb) if member.whole else split(rgb)[0] for rgb in rgbs]


def compared(member, queries, marks):
    rows, columns = np.indices((len(queries), len(marks))).reshape(2, -1)
    member = member.fitted(marks) if member.needs_collection else member
    return member.scores(Pairs(queries, marks, rows, columns, TRANSFORMS[rows * 0])).T.reshape(
        -1, len(queries), len(marks)
    )


@pytest.fixture(scope="module")
def pictures(sample_paths):
    return [Picture.read(path).rgb for path in sample_paths[1 :: len(sample_paths) // COUNT][:COUNT]]


@every_member
def test_features_have_the_stated_form_and_repeat(member, pictures):
    first, second = (member.describe(part) for part in parts_of(member, pictures[:1] * 2))
    assert (first.shape, first.dtype) == ((member.width,), member.dtype)
    np.testing.assert_array_equal(first, second)


@every_member
def test_a_mark_is_nearest_to_itself_and_scores_lie_in_range(member, pictures):
    features = member.describe_many(parts_of(member, pictures))
    found, scores, *_ = compared(member, features, features)
    assert (found.diagonal() <= found.min(1) + 1e-6).all()
    assert (found.diagonal() < found.max(1)).all()
    assert scores.diagonal().min() > 0.9
    assert ((scores > 0) & (scores <= 1)).all()


@every_member
def test_degenerate_pictures_give_finite_answers(member, pictures):
    dot, line, slab = (np.full((40, 60, 3), 255, np.uint8) for _ in range(3))
    dot[20, 30], line[20], slab[2:-2, 2:-2] = 0, 0, 0
    noise = np.random.default_rng(0).integers(0, 256, (2, 300, 3), np.uint8)
    features = member.describe_many(parts_of(member, [dot, line, slab, noise, pictures[0]]))
    assert np.isfinite(compared(member, features, features)).all()
    if isinstance(member, Signature):
        vectors = member.vectors(features)
        assert vectors.dtype == np.float32 and np.isfinite(vectors).all()
        assert len(vectors) == np.broadcast_to(member.counts(features), len(features)).sum()


@every_member
def test_a_member_travels_to_a_worker_unchanged(member):
    copy = pickle.loads(pickle.dumps(member))
    assert (copy, copy.column) == (member, member.column)
