"""An index of format 1 opens in every release, and gains today's features from its stored pictures."""

import json
import lzma
import runpy
import subprocess
import sys
from pathlib import Path

import lmdb
import pytest
from processes import finish, posix, start

from logoseek import Index
from logoseek.store import environment
from logoseek.store.selection import Selections
from logoseek.store.store import Store
from logoseek.where import conditions

MADE = runpy.run_path(str(Path(__file__).parent / "format1" / "make.py"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logoseek.lmdb").write_bytes(lzma.decompress(MADE["FIXTURE"].read_bytes()))
    return tmp_path


@pytest.fixture
def old(folder):
    with Index.open(folder) as index:
        yield index


def stored_format(folder):
    """The number in the main table, and the keys of the head."""
    file = lmdb.open(str(folder / "logoseek.lmdb"), subdir=False, max_dbs=1, max_readers=environment.MAX_READERS)
    with file, file.begin(write=True) as reading:
        head = json.loads(reading.get(b"head", db=file.open_db(b"state", reading))[8:])
        return int(reading.get(b"logoseek-format")), set(head)


def assert_filters_work(folder):
    store = Store(folder)
    with store.read() as snapshot:
        filters = [{"owner": "CAFÉ"}, {"owner": "c*", "filed": {">=": 2015}}, {"class": {"not": "09"}}, {"reg": 7}]
        found = [Selections().select(snapshot, conditions(where)).numbers.tolist() for where in filters]
        assert found == [[snapshot.number("cross")]] * 3 + [[snapshot.number("ring")]]
        assert Selections().absent(snapshot, conditions({"owner": "cafe"}))[0].nearest[0][1] == "Café"
    store.close()


def test_it_is_upgraded_and_closed_to_the_release_that_wrote_it(folder):
    _, keys = stored_format(folder)
    assert_filters_work(folder)
    assert stored_format(folder) == (2, keys | {"format"})


def test_it_is_read_and_filtered_where_it_cannot_be_written(folder, monkeypatch):
    before = (folder / "logoseek.lmdb").read_bytes()
    monkeypatch.setattr(environment, "_claim", lambda path: False)
    assert_filters_work(folder)
    with Index.open(folder) as index:
        assert ({mark.id: mark.meta for mark in index.marks()}, index.check()) == (MADE["METAS"], [])
    assert (folder / "logoseek.lmdb").read_bytes() == before


@posix
def test_a_kill_during_the_upgrade_leaves_format_1(folder):
    before = stored_format(folder)
    script = """
from pathlib import Path
from logoseek.store.store import Store
Store(Path(folder), progress=lambda *_: os.kill(os.getpid(), 9))
"""
    with start(script, folder) as process:
        assert process.wait() == -9
    assert stored_format(folder) == before
    assert_filters_work(folder)


@posix
def test_it_is_read_on_a_full_disk_and_upgraded_by_the_next_write(folder):
    assert stored_format(folder)[0] == 1
    script = """
resource.setrlimit(resource.RLIMIT_FSIZE, (8192, -1))
index = Index.open(folder)
with index._catalogue.store.read() as snapshot:
    assert (snapshot.head.format, len(index), index.check()) == (1, 3, [])
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
index.update("ring", origin={"path": "ring.png"})
assert index.check() == []
"""
    finish(start(script, folder))
    assert stored_format(folder)[0] == 2
    assert_filters_work(folder)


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
