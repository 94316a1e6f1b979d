import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from logoseek import Record
from logoseek.runtime import devices
from logoseek.runtime.kernel import CPU
from logoseek.store.selection import Selections
from logoseek.store.store import Store
from logoseek.store.vectors import engine, inverted, plan
from logoseek.store.vectors.exact import Rows
from logoseek.store.vectors.index import VectorIndex
from logoseek.where import conditions

DIMS, MARKS, ROWS_A_MARK = 21, 3000, 2
FILTERS = [None, {"half": 0}, {"n": {">=": 10}}, {"n": {"<": 600}}, {"n": {"<": 300}}, {"n": 7}]


class Bench:
    """A store of made-up vectors, with the answers of plain NumPy beside it."""

    def __init__(self, folder):
        self.store, self.selections = Store(folder, create=True), Selections()
        self.random = np.random.default_rng(1)
        self.vectors = np.empty((0, ROWS_A_MARK, DIMS), np.float32)
        self.rows_read = 0
        self.add(MARKS)
        self.probes = (self.vectors[:640:10, 0] + self.random.normal(0, 0.2, (64, DIMS))).astype(np.float32)
        self.reopen()

    def reopen(self, exact=False):
        self.index = VectorIndex(self.store, "key", DIMS, exact=exact, effort=plan.SIGNATURES)
        self.selections, self.rows_read = Selections(), 0

    def add(self, count):
        new = self.random.normal(3, 1, (count, ROWS_A_MARK, DIMS)).astype(np.float32)
        numbered = enumerate(new, len(self.vectors))
        self.store.add([Record(str(n), {"n": n, "half": n % 2}, None, b"", {}) for n, _ in numbered])
        self.vectors = np.concatenate([self.vectors, new])

    def remove(self, numbers):
        with self.store.write() as change:
            assert all(change.remove(str(number)) for number in numbers)

    def rows(self, numbers):
        self.rows_read += len(numbers)
        return Rows(self.vectors[numbers].reshape(-1, DIMS), np.repeat(numbers, ROWS_A_MARK))

    def nearest(self, k, where=None, device="cpu"):
        with self.store.read() as snapshot:
            selection = self.selections.select(snapshot, conditions(where))
            self.passing = selection.numbers
            search = partial(self.index.nearest, snapshot, selection, self.rows, self.probes, k)
            return devices.on_device(device, lambda on: on.download(*search(on)))

    def truth(self, k):
        """For the marks that passed the last search's filter."""
        distances = ((self.probes[:, None] - self.vectors[self.passing].reshape(-1, DIMS)) ** 2).sum(2)
        order = distances.argsort(1)[:, :k]
        return np.take_along_axis(distances, order, 1), self.passing[order // ROWS_A_MARK]


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.store.close()


@pytest.fixture
def large(monkeypatch, bench):
    """Makes the bench count as a large index, of which a probe scans about a tenth."""
    monkeypatch.setattr(plan, "SIGNATURES", replace(plan.SIGNATURES, exact_rows=1000, scanned=400, growth=0.18))
    bench.reopen()


def overlap(found, expected):
    return np.mean([len(set(a) & set(b)) / len(set(b)) for a, b in zip(found, expected, strict=True)])


def test_plan_thresholds():
    lists, probes = plan.SIGNATURES.list_count, plan.SIGNATURES.probe_count
    assert [lists(rows) for rows in (0, 10_000, 10_001, 350_000, 3_500_000)] == [0, 0, 256, 1024, 4096]
    assert [lists(rows, 512) for rows in (5_000, 8_000, 100_000)] == [0, 512, 1024]
    assert [lists(rows, 2048) for rows in (300_000, 41_000)] == [2048, 512]
    assert probes(3_500_000, 8192) < probes(3_500_000, 8192, 0.02) < engine.GPU_LIMIT
    assert [plan.LOCAL_FEATURES.list_count(rows) for rows in (32_000, 400_000, 60_000_000)] == [0, 1024, 4096]


def test_marks_that_come_later_are_filed_once_they_are_many(bench, large):
    bench.nearest(1)
    bench.add(100)
    bench.nearest(1)
    assert bench.index._state.filed is None
    for _ in range(2):
        bench.add(300)
        bench.probes = bench.vectors[-400::10, 0]
        assert (bench.nearest(1)[1][:, 0] == np.arange(len(bench.vectors))[-400::10]).all()
    assert (len(bench.index._state.filed), len(bench.index._state.later)) == (700 * ROWS_A_MARK, 0)
    bench.remove([len(bench.vectors) - 10])
    for where in (None, {"half": 0}, {"n": {">=": MARKS + 200}}):
        assert np.isin(bench.nearest(5, where)[1], bench.passing).all()


def test_a_few_changes_to_a_large_index_call_for_no_rewrite():
    assert not plan.is_due(1_000_000, missing=1000, dead=1000, eager=True)
    assert plan.is_due(1_000_000, missing=5000, dead=0, eager=True)
    assert not plan.is_due(1_000_000, missing=5000, dead=0)
    assert plan.is_due(1_000_000, missing=10_000, dead=0)
    assert plan.is_due(1_000_000, missing=0, dead=300_000)


@pytest.mark.parametrize("where", FILTERS)
def test_exact_search_agrees_with_numpy(bench, where):
    distances, numbers = bench.nearest(12, where)
    expected_distances, expected = bench.truth(12)
    found = expected.shape[1]
    np.testing.assert_allclose(distances[:, :found], expected_distances, atol=1e-3)
    assert overlap(numbers, expected) > 0.995
    assert (numbers[:, found:] == -1).all()
    assert np.isinf(distances[:, found:]).all()


@pytest.mark.parametrize("where", FILTERS[:5])
def test_an_inverted_file_finds_near_copies_among_those_that_pass(bench, large, where):
    distances, numbers = bench.nearest(12, where)
    expected_distances, expected = bench.truth(12)
    assert np.isin(numbers, bench.passing).all()
    near = expected_distances[:, 0] < 2
    assert near.sum() >= 30
    np.testing.assert_array_equal(numbers[near, 0], expected[near, 0])
    np.testing.assert_allclose(distances[near, 0], expected_distances[near, 0], atol=0.1)
    assert overlap(numbers, expected) > 0.7


def test_exact_can_be_forced(bench, large):
    assert overlap(bench.nearest(100)[1], bench.truth(100)[1]) < 0.95
    bench.reopen(exact=True)
    assert overlap(bench.nearest(100)[1], bench.truth(100)[1]) > 0.999


def test_probes_look_further_until_they_have_k(bench, large):
    numbers = bench.nearest(2500, {"half": 1})[1]
    assert (numbers % 2 == 1).all()
    assert (numbers >= 0).all()


@pytest.mark.parametrize("size", ["small", "large"])
def test_changes_are_seen_at_once_and_folded_in_later(bench, request, size):
    if size == "large":
        request.getfixturevalue("large")
    removed = bench.nearest(1)[1][:5, 0]
    written = bench.index.path.read_bytes()
    bench.remove(removed)
    bench.add(3)
    bench.probes[-1] = bench.vectors[-1, 1]
    for _ in range(2):
        numbers = bench.nearest(20)[1]
        assert not np.isin(numbers, removed).any()
        assert numbers[-1, 0] == MARKS + 2
        bench.reopen()
    bench.nearest(1)
    assert (bench.rows_read, bench.index.path.read_bytes()) == (3, written)

    bench.add(plan.LAG_MARKS)
    bench.nearest(1)
    bench.reopen()
    numbers = bench.nearest(20)[1]
    assert bench.rows_read == 0
    assert not np.isin(numbers, removed).any()
    assert numbers[-1, 0] == MARKS + 2
    np.testing.assert_array_equal(numbers[5:, 0], bench.truth(1)[1][5:, 0])


def test_an_old_snapshot_keeps_its_marks_after_a_rewrite_drops_them(bench):
    with bench.store.read() as old:
        bench.remove(range(MARKS - 10))
        assert bench.nearest(1)[1].min() >= MARKS - 10
        numbers = bench.index.nearest(old, bench.selections.select(old, ()), bench.rows, bench.probes, 1, CPU)[1]
    np.testing.assert_array_equal(numbers[:, 0], np.arange(0, 640, 10))


@pytest.mark.parametrize("size", ["small", "large"])
def test_a_lost_or_damaged_file_is_rebuilt(bench, request, size):
    if size == "large":
        request.getfixturevalue("large")
    expected = bench.nearest(5)[1]
    path = bench.index.path
    sound = path.read_bytes()
    for damaged in (None, b"", sound[:5], sound[: len(sound) // 2], sound[:9000] + bytes(4000) + sound[13000:]):
        bench.reopen()
        path.unlink()
        if damaged is not None:
            path.write_bytes(damaged)
        np.testing.assert_array_equal(bench.nearest(5)[1], expected)
        assert path.read_bytes() == sound


def assert_same_on_both_devices(bench):
    for changed in (False, True):
        if changed:
            bench.remove([0, 10, 11])
            bench.add(5)
        for where in FILTERS:
            for k in (1, 40, 2500):
                distances, numbers = bench.nearest(k, where, "cuda")
                expected_distances, expected = bench.nearest(k, where, "cpu")
                assert np.isin(numbers, [*bench.passing, -1]).all()
                assert np.isclose(distances, expected_distances, atol=2e-3).mean() > 0.99
                assert overlap(numbers, expected) > 0.99


@pytest.mark.parametrize("sigmas", [4, 0])
def test_filtering_after_the_fetch_gives_the_same_rows_as_filtering_before(bench, large, gpu, monkeypatch, sigmas):
    monkeypatch.setattr(inverted, "GPU_FETCH_SIGMAS", sigmas)
    assert_same_on_both_devices(bench)
    assert set(gpu.searched) == {"IndexFlatL2", "IndexIVFScalarQuantizer"}


@pytest.mark.gpu
def test_exact_search_on_the_gpu(bench):
    assert_same_on_both_devices(bench)


@pytest.mark.gpu
def test_an_inverted_file_on_the_gpu(bench, large):
    assert_same_on_both_devices(bench)


@pytest.mark.gpu
def test_threads_share_the_gpu_in_large_batches(bench, large):
    bench.probes = np.tile(bench.probes, (engine.GPU_PROBES // 64 + 1, 1))
    expected, found = bench.nearest(10)[0], []
    threads = [threading.Thread(target=lambda: found.append(bench.nearest(10, device="cuda")[0])) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [np.isclose(distances, expected).mean() > 0.99 for distances in found] == [True] * 4
