"""The two kernels that choose marks, against sorting. Scores and distances are coarse, so that many are tied."""

from types import SimpleNamespace

import numpy as np
import pytest

from logoseek.indexer import poses
from logoseek.indexer.matcher import MARK, PAIR_COLUMNS
from logoseek.indexer.wavelet import Wavelet
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.presets import KEYPOINTS, LAYOUT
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
    return gpu.download(shortlist(queries, nearest, Ensemble("", [Stage({LAYOUT: 1})], list(probes)), k, gpu).numbers)[
        0
    ]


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


def test_local_features_vote_for_the_last_places(gpu):
    """Each probe meets mark 7 twice. Marks 3 and 20 have one probe each, and mark 9 too few votes."""
    numbers = np.array([[7, 7, 3, 30, 31, 32], [7, 20, 7, 33, 34, 35], [9, 7, 7, -1, -1, -1]])
    apart = np.float32(
        [[0.4, 0.4, 0.5, 0.9, 0.9, 0.9], [0.3, 0.6, 0.6, 0.9, 0.9, 0.9], [0.9, 0.95, 0.95, *[np.inf] * 3]]
    )
    layouts, votes = Neighbours(gpu, np.arange(4), 1), Shortlist({KEYPOINTS: 1}, 4)

    def nearest(each, *asked):
        return (gpu.upload(apart**2), gpu.upload(numbers)) if each is votes else layouts(each, *asked)

    [row] = shortlisted(gpu, nearest, {Shortlist({Wavelet(whole=True): 1}, 4): [[0]], votes: [[0, 1, 2]]}, 1).tolist()
    assert (sorted(row[:4]), row[4:]) == ([-1, 0, 1, 2], [7, 3, 20, -1])


def test_exempt_candidates_pass_the_sieve_first(gpu):
    pairs, values = np.zeros((6, PAIR_COLUMNS), np.int64), np.zeros((6, 3), np.float32)
    pairs[:, MARK], values[:, SCORE_AT] = [10, 11, 12, 13, 14, -1], [0.5, 0.9, 0.7, 0.6, 0.1, 0.8]
    kept, _ = sieve(Scored(gpu.upload(pairs), gpu.upload(values)), (1, 6), SCORE_AT, Cut(3, 0.0, 4), gpu)
    assert gpu.download(kept.pairs)[0][:, MARK].tolist() == [14, 11, 12]


@pytest.mark.parametrize(
    ("apart", "kept", "narrowed"),
    [([0.05, 0.1], 3, True), ([0, 0.05, 0.1, 0.15, 0.2], 5, False), ([0, 0.4], 8, False), ([0.01] * 6, 6, False)],
    ids=["a copy", "the query itself and near marks", "the query itself alone", "many copies"],
)
def test_a_shortlist_narrows_to_the_marks_within_reach(gpu, apart, kept, narrowed):
    nearest, each = Neighbours(gpu, np.arange(8), 1), Shortlist({Wavelet(whole=True): 1}, 8, least=3)
    nearest.distances[0] = [*apart, *[0.5] * 8][:8]
    query, ensemble = (
        SimpleNamespace(probes={each.key: np.zeros((1, 1), np.float32)}),
        Ensemble("", [Stage({LAYOUT: 1})], [each]),
    )
    found = shortlist([query], nearest, ensemble, 1, gpu, narrow=True)
    assert (gpu.download(found.numbers)[0].tolist(), found.narrowed.tolist()) == (
        [[*range(kept), *[-1] * (8 - kept)]],
        [narrowed],
    )
    assert (shortlisted(gpu, nearest, {each: [[0]]}, 1) >= 0).all()
