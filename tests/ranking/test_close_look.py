"""Copies, variants and parts, and where a variant differs."""

import io

import cv2
import numpy as np
import pytest
from lettered import NUMERAL, channel, roundel
from PIL import Image

from logoseek import Index, compare
from logoseek.indexer import detail as stored
from logoseek.indexer.matcher import EVIDENCE, turn_of
from logoseek.indexer.member import Pairs
from logoseek.indexer.parts import split
from logoseek.indexer.picture import Picture
from logoseek.indexer.poses import TRANSFORMS, TURNS
from logoseek.query.detail import Detail
from logoseek.query.kernels import detail as names
from logoseek.report.overlay import DIFFERENCE, draw

NUMERALS = "123456789"


def as_jpeg(image, factor=4):
    image.reduce(factor).save(file := io.BytesIO(), "JPEG", quality=75)
    return file.getvalue()


@pytest.fixture(scope="module")
def channels(tmp_path_factory):
    with Index.open(tmp_path_factory.mktemp("channels"), create=True) as index:
        for numeral in NUMERALS:
            index.add(channel(numeral, ink="black"), f"{numeral} black")
            index.add(channel(numeral), numeral)
        yield index


@pytest.mark.parametrize("numeral", NUMERALS)
def test_the_very_same_picture_scores_1_and_comes_first(channels, numeral):
    first, second = channels.search(channel(numeral), 2)
    assert (first.id, first.score, first.relation, first.differences) == (numeral, 1, "copy", ())
    assert (second.id, second.score < 1, second.relation) == (f"{numeral} black", True, "copy")


@pytest.mark.parametrize("numeral", NUMERALS)
def test_a_worn_copy_comes_before_its_siblings(channels, numeral):
    hits = channels.search(as_jpeg(channel(numeral, ground="gold")), 6)
    assert [(hit.id[0] == numeral, hit.relation) for hit in hits] == [(True, "copy")] * 2 + [(False, "variant")] * 4


@pytest.mark.parametrize("turn", [0, 180])
def test_a_variant_matches_and_differs_at_its_numeral(turn):
    query = channel("3").reduce(2).rotate(turn)
    result = compare(query, channel("7"))
    assert (result.verdict, result.relation) == ("match", "variant")
    [(in_query, in_mark)] = result.differences
    x, y = np.reshape(NUMERAL, (2, 2)).mean(0)
    for box, middle in (
        (in_mark, (x, y)),
        (in_query, np.abs(np.divide((x, y), 2) - np.multiply(query.size, turn / 180))),
    ):
        assert (box[:2] < np.array(middle)).all() and (np.add(box[:2], box[2:]) > middle).all()
    assert in_mark.width < 1.3 * (NUMERAL[2] - NUMERAL[0])
    assert (draw(Picture.read(query), Picture.read(channel("7")), result) == DIFFERENCE).all(2).any()


def test_a_shared_frame_is_no_match():
    assert {compare(roundel("ALDER"), roundel(name)).verdict for name in ("BIRCH", "MAPLE", "ROWAN")} <= {
        "similar",
        "weak",
    }
    assert compare(as_jpeg(roundel("ALDER"), 2), roundel("ALDER")).relation == "copy"


def test_an_emblem_is_a_part_of_its_lockup_and_unrelated_marks_are_other(sample_paths):
    emblems = {
        path.stem: Image.fromarray(Picture.read(path).rgb)
        for path in sample_paths
        if path.stem in ("starbucks", "apple")
    }
    assert compare(emblems["starbucks"], channel("", "SCUDERIA", emblems["starbucks"])).relation == "part"
    assert compare(*emblems.values()).relation == "other"
    assert compare(*emblems.values(), preset="cyganek").relation is None


def field(row):
    columns, rows, across, down = row[: stored.HEADER].view("<u2")[:4].astype(int)
    pixels = row[stored.HEADER :][: rows * columns].reshape(rows, columns)
    vectors = np.dstack([pixels & 15, pixels >> 4]).astype(np.float32) - stored.ZERO
    from_unit = np.array(
        [[across / stored.SCALE_STEPS, 0, (columns - 1) / 2], [0, down / stored.SCALE_STEPS, (rows - 1) / 2], [0, 0, 1]]
    )
    return vectors, from_unit


def plain_measures(query, mark, transform):
    """The fit and the worst conflict, by whole-array operations."""
    (a, from_query), (b, from_mark), margin = field(query), field(mark), 16 * names.CELL
    a = np.pad(a, [(margin, margin + -side % names.CELL) for side in a.shape[:2]] + [(0, 0)])
    to_mark = (
        from_mark
        @ np.vstack([transform.reshape(2, 3), (0, 0, 1)])
        @ np.linalg.inv(from_query + np.eye(3, k=2) * margin + np.outer([0, margin, 0], [0, 0, 1]))
    )
    b = cv2.warpAffine(b, to_mark[:2], a.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP) @ [1, 1j]
    a, b = a @ [1, 1j], b * np.exp(-2j * turn_of(transform))
    b = b.conj() if np.linalg.det(transform.reshape(2, 3)[:, :2]) < 0 else b

    def windows(values):
        cells = values.real.reshape(len(a) // names.CELL, names.CELL, -1, names.CELL).mean((1, 3)) / stored.LEVELS**2
        return (cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]) / 4

    aa, bb, ab = windows(a * a.conj()), windows(b * b.conj()), windows(a * b.conj())
    mean = np.sqrt(aa * bb)
    return ab.sum() / np.sqrt(aa.sum() * bb.sum()), min(((mean - ab) / (mean + names.QUIET)).max(), 1)


@pytest.mark.parametrize(("pose", "posed"), [(0, lambda x: x), (TURNS // 4, np.rot90), (TURNS, np.fliplr)])
def test_the_kernel_agrees_with_a_plain_version(pose, posed):
    pictures = [Picture.read(image).rgb for image in (channel("3"), channel("8"), roundel("ALDER"), roundel("CEDAR"))]
    queries, marks = (
        Detail().describe_many([split(change(rgb).copy())[0] for rgb in pictures]) for change in (posed, np.array)
    )
    rows, others = np.array([0, 0, 2, 2]), np.arange(4)
    scores = Detail().scores(Pairs(queries, marks, rows, others, TRANSFORMS[[pose] * 4], True))[:, EVIDENCE:]
    plain = [
        plain_measures(queries[row], marks[other], TRANSFORMS[pose]) for row, other in zip(rows, others, strict=True)
    ]
    np.testing.assert_allclose(scores[:, [names.FIT, names.WORST_CONFLICT]], plain, atol=0.05)
    assert scores[::2, names.WORST_CONFLICT].max() < 0.5 * scores[1::2, names.WORST_CONFLICT].min()
