"""An index of format 1 opens in every release, and gains today's features from its stored pictures."""

import lzma
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from logoseek import Index

MADE = runpy.run_path(str(Path(__file__).parent / "format1" / "make.py"))


@pytest.fixture
def old(tmp_path):
    (tmp_path / "logoseek.lmdb").write_bytes(lzma.decompress(MADE["FIXTURE"].read_bytes()))
    with Index.open(tmp_path) as index:
        yield index


def test_it_is_read(old):
    assert {mark.id: mark.meta for mark in old.marks()} == MADE["METAS"]
    assert (old.get(MADE["LONG_ID"]).origin, old.check()) == ({"size": 1}, [])


@pytest.mark.parametrize("preset", ["default", "neumann"])
def test_it_is_searched(old, preset):
    for id, shape in MADE["shapes"]().items():
        assert old.search(shape, preset=preset)[0].id == id
    hits = old.search(shape, preset=preset, where={"class": "9", "filed": {"<": "2010-01-01"}, "reg": "007"})
    assert [hit.id for hit in hits] == ["ring"]
    assert old.check() == []


LATER_RELEASE = """
import runpy, sys
from logoseek.indexer import member
member.PARTS_VERSION = 1000
from logoseek import Index
with Index.open(sys.argv[1]) as index:
    for id, shape in runpy.run_path(sys.argv[2])["shapes"]().items():
        best = index.search(shape)[0]
        assert (best.id, best.verdict) == (id, "match")
"""


def test_a_release_with_other_features_recomputes_them_all_from_the_pictures(old):
    before = list(old.records())
    subprocess.run([sys.executable, "-c", LATER_RELEASE, old.path, MADE["__file__"]], check=True)
    for was, now in zip(before, old.records(), strict=True):
        assert (now.id, now.meta, now.picture) == (was.id, was.meta, was.picture)
        assert "parts/1000" in now.features
        assert all("/1000" in column for column in now.features)
    assert old.check() == []


def test_it_is_written(old):
    cross = MADE["shapes"]()["cross"]
    old.remove("cross")
    old.add(cross, "new", {"class": 9})
    assert (old.search(cross, where={"class": 9})[0].id, len(old), old.check()) == ("new", 3, [])
