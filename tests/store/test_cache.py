import os
import shutil

import pytest

from logoseek import Index
from logoseek.query import search
from logoseek.store.cache import ResultCache
from logoseek.store.folder import CACHE, RECORDS


@pytest.fixture
def decoded(monkeypatch):
    """The queries that were really described."""
    sources, describe = [], search.read_query
    monkeypatch.setattr(search, "read_query", lambda *args: sources.append(args[-1]) or describe(*args))
    return sources


def test_a_repeat_is_served_without_decoding(filled, described, decoded, tmp_path):
    (tmp_path / "query.png").write_bytes(described[0].picture)
    with Index.open(filled) as index:
        first = index.search(described[0].picture)
    with Index.open(filled) as index:
        assert index.search(tmp_path / "query.png") == first
    assert len(decoded) == 1
    with Index.open(filled, cache=False) as index:
        assert index.search(described[0].picture) == first
    assert len(decoded) == 2


def test_every_option_is_in_the_key(filled, described, decoded):
    options = [
        {},
        {"k": 3},
        {"preset": "shape"},
        {"where": {"n": 1}},
        {"where": {"n": {"not": 1}}},
        {"crop": (0, 0, 120, 120)},
        {"min_score": 0.5},
        {"group_by": "n"},
        {"among": ["m1"]},
        {"among": []},
    ]
    with Index.open(filled) as index:
        for some in options * 2:
            index.search(described[0].picture, **some)
    assert len(decoded) == len(options)


def test_a_file_that_changes_while_it_is_searched_is_not_cached(filled, described, tmp_path, monkeypatch):
    query, describe = tmp_path / "query.png", search.read_query
    query.write_bytes(described[0].picture)
    with Index.open(filled) as index:
        with monkeypatch.context() as patch:
            patch.setattr(search, "read_query", lambda *a: query.write_bytes(described[1].picture) and describe(*a))
            assert index.search(query)[0].id == "m1"
        assert index.search(described[0].picture)[0].id == "m0"


def test_records_of_another_history_meet_no_stale_cache_or_faiss_file(filled, record, described, tmp_path):
    copy = shutil.copytree(filled, tmp_path / "copy")
    for folder, picture in ((filled, 0), (copy, 1)):
        with Index.open(folder) as index:
            index.remove_many(list(index))
            index.add_records(record(f"{folder.name} {n}", picture) for n in range(150))
            index.add_records([record(f"{folder.name} odd", 2)] if folder is filled else [])
            index.add_records(record(f"{folder.name} {n}", picture) for n in range(150, 160))
            index.add_records([record(f"{folder.name} odd", 2)] if folder is copy else [])
            index.prepare()
            assert index.search(described[2].picture, 1)[0].id == f"{folder.name} odd"
    shutil.copyfile(copy / RECORDS, filled / RECORDS)
    with Index.open(filled) as index:
        assert index.search(described[2].picture, 1)[0].id == "copy odd"


@pytest.mark.parametrize("damage", ["lost", "noise", "cut", "changed"])
def test_a_damaged_cache_is_rebuilt(filled, described, decoded, damage):
    with Index.open(filled) as index:
        expected = index.search(described[0].picture)
    sound = (filled / CACHE).read_bytes()
    (filled / CACHE).unlink()
    damaged = {"noise": b"\x55" * len(sound), "cut": sound[:8192], "changed": sound.replace(b'"m0"', b'"m9"')}
    if damage in damaged:
        (filled / CACHE).write_bytes(damaged[damage])
    with Index.open(filled) as index:
        assert [index.search(described[0].picture) for _ in range(2)] == [expected] * 2
    assert len(decoded) == 2


def test_the_cache_is_bounded(tmp_path):
    limit = 1 << 20
    cache = ResultCache(tmp_path / CACHE, limit)
    for n in range(1500):
        key, value = b"%d" % n, os.urandom(3000)
        cache.put(key, value)
        assert cache.get(key) == value
    assert cache.get(b"0") is None
    assert (tmp_path / CACHE).stat().st_size < 2 * limit
    cache.close()
