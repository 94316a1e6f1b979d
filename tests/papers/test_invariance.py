"""What the papers' members claim to ignore, and the options that they refuse."""

import numpy as np
import pytest
from drawn import distance, draw, laying, linear, part_of

from logoseek.errors import UsageError
from logoseek.indexer import ami, colour, phase, wavelet
from logoseek.indexer.matcher import DISTANCE, SIMILARITY
from logoseek.indexer.member import Pairs
from logoseek.indexer.poses import TRANSFORMS
from logoseek.query import hausdorff, negative

SIGNATURES = [wavelet.QUICK, ami.QUICK, colour.QUICK, phase.QUICK]
QUICK = [*SIGNATURES, hausdorff.QUICK, negative.QUICK]
PUBLISHED = [type(member)() for member in QUICK] + [wavelet.Wavelet(family="daubechies")]
POSES = [(25, False), (90, False), (200, False), (0, True), (130, True)]
RED = (200, 30, 30)


def label(member):
    return f"{member.name}-{member.side}-{member.width}"


def assert_nearer_than_others(member, matrix, *, aligned, share):
    if member == phase.Phase():
        share = 0.8  # The modified chi-squared weighs the noise in nearly empty bins as much as the peaks.
    query, mark = draw("flag", matrix, RED), draw("flag", colour=RED)
    transform = laying(query, mark, matrix) if aligned else None
    others = [distance(member, query, draw(name), transform) for name in ("bolt", "pieces", "box")]
    assert distance(member, query, mark, transform) < share * min(others)


@pytest.mark.parametrize("member", QUICK + PUBLISHED, ids=label)
@pytest.mark.parametrize("scale", [0.7, 1.3])
def test_scale(member, scale):
    assert_nearer_than_others(member, linear(scale=scale), aligned=False, share=0.5)


@pytest.mark.parametrize("member", [m for m in QUICK + PUBLISHED if m != colour.Colour()], ids=label)
@pytest.mark.parametrize("pose", POSES)
def test_any_pose_once_aligned(member, pose):
    assert_nearer_than_others(member, linear(*pose), aligned=True, share=0.6)


@pytest.mark.parametrize("member", [*SIGNATURES, negative.QUICK], ids=label)
@pytest.mark.parametrize("pose", POSES)
def test_quick_members_need_no_alignment(member, pose):
    assert_nearer_than_others(member, linear(*pose), aligned=False, share=0.6)


@pytest.mark.parametrize("member", [m for m in PUBLISHED if m.name not in ("colour", "hausdorff")], ids=label)
@pytest.mark.parametrize("degrees", [25, 200])
def test_published_members_ignore_turns(member, degrees):
    assert_nearer_than_others(member, linear(degrees), aligned=False, share=0.6)


@pytest.mark.parametrize("member", [wavelet.QUICK, phase.QUICK, hausdorff.QUICK], ids=label)
def test_a_wrong_alignment_is_not_searched_away(member):
    part = draw("flag")
    assert distance(member, part, part, laying(part, part, linear(90))) > 0.05


@pytest.mark.parametrize("member", [*SIGNATURES, wavelet.Wavelet(family="daubechies"), phase.Phase()], ids=label)
@pytest.mark.parametrize("pose", POSES)
def test_vectors_ignore_turns_and_mirrors(member, pose):
    parts = [draw("flag", linear(*pose), RED), draw("flag", colour=RED), draw("box")]
    turned, upright, other = member.vectors(member.describe_many(parts))
    assert np.linalg.norm(turned - upright) < 0.35 * np.linalg.norm(turned - other)


@pytest.mark.parametrize("member", QUICK + PUBLISHED, ids=label)
def test_degenerate_parts(member):
    specks = np.zeros((200, 200))
    specks[0, 0] = specks[199, 150] = specks[3, 199] = 1
    disc = 255 * (np.hypot(*np.mgrid[-50:51, -50:51]) < 50)
    inks = [[[255]], np.full((90, 90), 255), np.full((1, 400), 255), np.zeros((9, 9)), specks, disc]
    table = member.describe_many([part_of(ink) for ink in inks])
    rows, columns = np.indices((len(table), len(table))).reshape(2, -1)
    scores = member.fitted(table).scores(Pairs(table, table, rows, columns, TRANSFORMS[0 * rows]))
    assert not scores[rows == columns, DISTANCE].any()
    assert ((scores[:, SIMILARITY] > 0) & (scores[:, SIMILARITY] <= 1)).all()
    if hasattr(member, "vectors"):
        assert np.isfinite(member.vectors(table)).all()
        assert member.vectors(table[:0]).shape == (0, member.vectors(table).shape[1])


@pytest.mark.parametrize(
    ("member", "option", "value"),
    [
        (wavelet.Wavelet, "family", "morlet"),
        (wavelet.Wavelet, "side", 100),
        (phase.Phase, "bins", 721),
        (phase.Phase, "erosions", 1.5),
        (phase.Phase, "coherence", float("nan")),
        (colour.Colour, "space", ["rgb"]),
        (colour.Colour, "bins", "64"),
        (hausdorff.Hausdorff, "tiles", 11),
        (hausdorff.Hausdorff, "rings", 2),
        (negative.Negative, "ranges", [1, 2]),
    ],
)
def test_a_bad_option_is_named(member, option, value):
    with pytest.raises(UsageError, match=f"{member.name}: .*{option}"):
        member(**{option: value})
