"""What a search does with a GPU, tried on a stand-in for one."""

import gc
from dataclasses import replace

import numpy as np
import pytest

import logoseek
from logoseek import DeviceError, Index
from logoseek.indexer.picture import Picture
from logoseek.query import resident, search
from logoseek.query.presets import resolve
from logoseek.query.probe import describe_query
from logoseek.runtime import devices
from logoseek.store.vectors import index as vector_index
from logoseek.store.vectors import plan


@pytest.fixture(scope="module")
def pictures(small_paths):
    return [np.rot90(Picture.read(path).rgb).copy() for path in small_paths[:4]]


@pytest.fixture
def both(gpu, small_index_copy):
    with Index.open(small_index_copy, device="cpu", cache=False) as cpu, Index.open(cpu.path, cache=False) as auto:
        yield cpu, auto


def described(pictures, preset="default"):
    return [describe_query(Picture.read(picture), resolve(preset)) for picture in pictures]


def assert_agree(both, pictures, preset="default", **options):
    cpu, gpu = (index.search_described(described(pictures, preset), preset=preset, **options) for index in both)
    assert all(cpu) and gpu == cpu


@pytest.mark.parametrize("free", [1 << 30, 0], ids=["resident", "streamed"])
@pytest.mark.parametrize("preset", ["default", "cyganek", "neumann"])
def test_the_hits_are_the_cpus(gpu, both, pictures, small_paths, preset, free):
    gpu.free = free
    for options in ({}, {"where": {"class": 2}}, {"group_by": "class"}, {"among": [p.stem for p in small_paths[2:7]]}):
        assert_agree(both, pictures, preset, **options)
    assert gpu.launches
    assert any(getattr(array, "shape", (0,))[0] > resident.LEAST_ROOM for array in gpu.kept) == bool(free)


@pytest.mark.parametrize("preset", ["default", "cyganek"])
def test_resident_features_follow_changes_and_outgrow_their_table(gpu, both, pictures, monkeypatch, preset):
    monkeypatch.setattr(resident, "LEAST_ROOM", 1)
    monkeypatch.setattr(resident, "CHUNK_MARKS", 16)
    records = list(both[0].records())
    for round, count in enumerate((0, 2, 30)):
        both[0].remove(records[round].id)
        both[0].add_records(replace(record, id=f"{round} {record.id}") for record in records[:count])
        assert_agree(both, pictures, preset)


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("where", [None, {"class": {"not": 5}}])
def test_a_batch_of_64_waits_four_times_at_most_and_uploads_only_its_queries(
    gpu, both, pictures, monkeypatch, inverted, where
):
    cpu, auto = both
    if inverted:
        monkeypatch.setattr(plan, "SIGNATURES", replace(plan.SIGNATURES, exact_rows=100))
        monkeypatch.setattr(plan, "LOCAL_FEATURES", replace(plan.LOCAL_FEATURES, exact_rows=2000))
        monkeypatch.setattr(vector_index, "FEW_MARKS", 0)
        cpu.add_records([replace(record, id=f"{n} {record.id}") for n in range(5) for record in cpu.records()])
    auto.prepare()
    cpu.add(pictures[0], "later")
    queries = described(pictures) * 16
    auto.search_described(queries[:1], where=where)
    gpu.waits = gpu.uploaded = 0
    assert len(auto.search_described(queries, where=where)) == 64
    assert 0 < gpu.waits <= 4
    own = sum(array.nbytes for query in queries for array in (*query.features.values(), *query.probes.values()))
    assert gpu.uploaded < 2 * own
    assert ("IndexIVFScalarQuantizer" in gpu.searched) == inverted


def test_many_candidates_are_ranked_in_shares_with_the_same_result(both, pictures, monkeypatch):
    whole = both[0].search_described(described(pictures), 5)
    monkeypatch.setattr(search, "PAIRS_AT_ONCE", 3 * len(pictures) * 30)
    assert [index.search_described(described(pictures), 5) for index in both] == [whole, whole]


def test_features_are_loaded_on_opening_and_freed_on_closing(gpu, small_index_copy):
    index = Index.open(small_index_copy, device="cuda")
    assert len(gpu.kept) > len(resolve("default").members)
    gpu.launched.clear()
    gc.disable()
    try:
        index.close()
        assert not gpu.kept
    finally:
        gc.enable()


def test_adding_leaves_the_gpu_alone(gpu, both, small_paths):
    both[1].add_many(small_paths[:2], jobs=0)
    assert not gpu.kept


@pytest.mark.parametrize("call", ["allocate", "run", "download"])
def test_auto_carries_on_on_the_cpu_and_says_so_once(gpu, both, pictures, monkeypatch, caplog, call):
    def fail(*_):
        raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")

    monkeypatch.setattr(gpu, call, fail)
    with pytest.raises(DeviceError, match="OUT_OF_MEMORY"), Index.open(both[0].path, device="cuda") as index:
        index.search(pictures[0])
    for _ in range(2):
        assert_agree(both, pictures)
    assert logoseek.compare(pictures[0], pictures[0]).verdict == "match"
    assert ["OUT_OF_MEMORY" in record.getMessage() for record in caplog.records] == [True]
    assert (both[1].info()["device"], both[1].info()["gpu"]) == ("cpu", None)


@pytest.mark.parametrize(("cause", "said"), [(devices.NO_DRIVER, 0), ("ImportError: no numba_cuda", 1)])
def test_a_gpu_that_cannot_start_is_an_error_only_if_it_was_asked_for(monkeypatch, caplog, cause, said):
    monkeypatch.setattr(devices, "_start_gpu", lambda: cause)
    monkeypatch.setattr(devices, "_failures", {})
    assert [devices.choose("auto").name for _ in range(2)] == ["cpu", "cpu"]
    assert len(caplog.records) == said
    with pytest.raises(DeviceError, match=cause):
        devices.choose("cuda")
