"""The two kernels that choose marks, against sorting. Scores and distances are coarse, so that many are tied."""

from types import SimpleNamespace

import numpy as np
import pytest

from logoseek.indexer import poses
from logoseek.indexer.matcher import MARK, PAIR_COLUMNS
from logoseek.indexer.wavelet import Wavelet
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.presets import LAYOUT
from logoseek.query.rank import Cut, Scored, sieve
from logoseek.query.shortlist import shortlist

QUERIES, SCORE_AT = 3, 2


@pytest.mark.parametrize("cut", [Cut(None, 0.0), Cut(1, 0.0), Cut(5, 0.5), Cut(400, 0.75), Cut(5, 2.0)], ids=str)
@pytest.mark.parametrize(("marks", "pairings"), [(1, 1), (2, 3), (7, 1), (16, 2), (33, 3), (300, 3)])
def test_the_sieve_keeps_the_best_pairing_of_the_best_marks(gpu, marks, pairings, cut):
    rng = np.random.default_rng(marks)
    pairs = rng.integers(1000, size=(QUERIES, marks, pairings, PAIR_COLUMNS))
    pairs[..., MARK] = np.array([rng.permutation(2 * marks)[:marks] for _ in range(QUERIES)])[..., None]
    empty = rng.random(pairs.shape[:3]) < np.array([0.3, 1, 0])[:, None, None]
    values = rng.random((*pairs.shape[:3], 7), np.float32)
    values[..., SCORE_AT] = rng.integers(9, size=empty.shape) / 8
    pairs[empty, MARK], values[empty, SCORE_AT] = -1, 9

    scored = Scored(*(gpu.upload(table.reshape(empty.size, -1)) for table in (pairs, values)))
    kept, places = sieve(scored, (QUERIES, marks), SCORE_AT, cut, gpu)
    kept_pairs, kept_values = (table.reshape(QUERIES, places, -1) for table in gpu.download(*kept))

    assert places == min(marks, cut.keep or marks)
    for query in range(QUERIES):
        passing = ~empty[query] & (values[query, ..., SCORE_AT] >= cut.floor)
        rows, best = zip(pairs[query, passing].tolist(), values[query, passing].tolist(), strict=True), {}
        for pair, own in sorted(rows, key=lambda row: (-row[1][SCORE_AT], row[0][MARK])):
            best.setdefault(pair[MARK], (pair, own))
        expected = list(best.values())[:places]
        assert list(zip(kept_pairs[query].tolist(), kept_values[query].tolist(), strict=True))[: len(best)] == expected
        assert (kept_pairs[query, len(expected) :, MARK] == -1).all()


class Neighbours:
    """Stands in for FAISS over rows with random distances. A probe is just its own number."""

    def __init__(self, gpu, owners, probes):
        self.gpu, self.owners, self.depths = gpu, np.array(owners, np.int64), []
        rng = np.random.default_rng(len(owners))
        self.distances = rng.integers(40, size=(probes, len(owners))).astype(np.float32) / 256

    def sorted(self, probes, depth):
        rows = np.argsort(self.distances[probes], kind="stable")[:, :depth]
        padding = (0, 0), (0, depth - rows.shape[1])
        distances = np.pad(np.take_along_axis(self.distances[probes], rows, 1), padding, constant_values=np.inf)
        return distances, np.pad(self.owners[rows], padding, constant_values=-1)

    def __call__(self, shortlist, probes, depth):
        self.depths.append(depth)
        return tuple(map(self.gpu.upload, self.sorted(probes[:, 0].astype(int), depth)))

    def marks(self, probes, depth, penalties):
        """Each mark that the probes meet, by its least distance with the probe's penalty."""
        distances, numbers = self.sorted(probes, depth)
        in_order = numbers.ravel()[np.argsort(distances + penalties[: len(probes), None], axis=None, kind="stable")]
        return list(dict.fromkeys(in_order[in_order >= 0].tolist()))


def shortlisted(gpu, nearest, probes, k):
    """`probes` gives, for each shortlist, each query's probes."""
    queries = [
        SimpleNamespace(probes={each.key: np.float32(some)[:, None] for each, some in zip(probes, own, strict=True)})
        for own in zip(*probes.values(), strict=True)
    ]
    return gpu.download(shortlist(queries, nearest, Ensemble("", [Stage({LAYOUT: 1})], list(probes)), k, gpu))[0]


@pytest.mark.parametrize(("marks", "size"), [(0, 5), (3, 10), (60, 1), (60, 20), (900, 100)])
def test_a_shortlist_has_the_marks_nearest_to_any_probe(gpu, marks, size):
    counts = [len(poses.lookups(parts)[0]) for parts in (1, 8, 3)]
    probes = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
    # These numbers lie far apart and share factors, as those of a shard may.
    nearest = Neighbours(gpu, np.arange(3 * marks) // 3 * (4 * size + 1) * 1024, sum(counts))
    found = shortlisted(gpu, nearest, {Shortlist({LAYOUT: 1}, size): probes}, 1)
    for own, row in zip(probes, found.tolist(), strict=True):
        assert row == [*nearest.marks(own, nearest.depths[-1], poses.LOOKUP_PENALTIES), *[-1] * size][:size]


def test_a_second_shortlist_adds_only_other_marks(gpu):
    nearest, zero = Neighbours(gpu, np.arange(12), 2), np.zeros(1, np.float32)
    probes = {Shortlist({Wavelet(whole=True): weight}, 8): [[probe]] for probe, weight in enumerate((1, 2))}
    [row] = shortlisted(gpu, nearest, probes, 1).tolist()
    first = nearest.marks([0], 8, zero)
    others = [mark for mark in nearest.marks([1], 8, zero) if mark not in first]
    assert 0 < len(others) < 8
    assert row == first + others + [-1] * (8 - len(others))


@pytest.mark.parametrize(("marks", "k"), [(30, 10), (4, 10)])
def test_a_shortlist_searches_deeper_until_it_has_k_marks_or_all(gpu, marks, k):
    nearest = Neighbours(gpu, np.arange(20 * marks) // 20, 1)
    nearest.distances.sort()
    [row] = shortlisted(gpu, nearest, {Shortlist({Wavelet(whole=True): 1}, 5): [[0]]}, k).tolist()
    assert row == [mark if mark < marks else -1 for mark in range(k)]
