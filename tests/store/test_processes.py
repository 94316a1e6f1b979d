"""Forks, folders that are replaced, and readers that cannot take LMDB's lock."""

import os
import shutil
import subprocess

import pytest
from processes import finish, posix, start

from logoseek import Index, Record, StoreError
from logoseek.store import leases
from logoseek.store.folder import RECORDS
from logoseek.store.store import Store

MARKS = 300


def records(edition=0, count=MARKS):
    return [
        Record(f"m{n:03}", {"n": n, "edition": edition}, None, bytes([edition % 256]) * 3000, {}) for n in range(count)
    ]


def made(folder, commits=1):
    store = Store(folder, create=True)
    for edition in range(commits):
        store.add(records(edition))
    store.close()
    return folder


@pytest.fixture
def folder(tmp_path):
    return made(tmp_path / "index")


CHURN = """
def churn(index, times):
    records = list(index.records())
    for _ in range(times):
        index._catalogue.store.add([replace(record, meta={"n": -1}) for record in records[::-1]])
"""


@posix
@pytest.mark.parametrize(
    "child",
    ["Index.open(folder)", "len(index)", "index.close()", "listing.close()", "sys.exit()", "del index, listing"],
)
def test_a_forked_child_leaves_the_parents_snapshot_alone(folder, child):
    script = f"""
index = Index.open(folder)
listing = index.marks()
next(listing)
if os.fork() == 0:
    {child}
    os._exit(0)
assert os.wait()[1] == 0
churn(index, 6)
assert [mark.meta["n"] for mark in listing] == list(range(1, {MARKS}))
"""
    finish(start(CHURN + script, folder))


@posix
def test_an_index_and_its_cache_work_in_a_forked_child_that_outlives_the_parents_handle(folder):
    script = """
index = Index.open(folder)
index._cache.put(b"key", b"the parent's")
inherited = iter(index)
next(inherited)
ready, done = os.pipe(), os.pipe()
if os.fork() == 0:
    try:
        next(inherited)
    except StoreError as error:
        print(error, flush=True)
    assert index._cache.get(b"key") == b"the parent's"
    index._cache.put(b"key", b"the child's")
    index.remove("m000")
    listing = index.marks()
    next(listing)
    os.write(ready[1], b"."), os.read(done[0], 1)
    assert [mark.meta["n"] for mark in listing] == list(range(2, 300))
    os._exit(0)
os.close(ready[1]), os.read(ready[0], 1)
index.close()
index = Index.open(folder)
churn(index, 6)
os.write(done[1], b".")
assert (os.wait()[1], len(index), index._cache.get(b"key"), index.check()) == (0, 299, b"the child's", [])
"""
    assert "before a fork" in finish(start(CHURN + script, folder))


@posix
def test_forking_while_other_threads_read_and_write(folder):
    script = """
import signal, threading
from concurrent.futures import ThreadPoolExecutor
index, finished = Index.open(folder), threading.Event()

def repeat(work):
    while not finished.is_set():
        work()

def read():
    assert len(list(index.marks())) >= 300

with ThreadPoolExecutor(4) as pool:
    works = [read, read, lambda: index.update("m001", meta={}), lambda: index._cache.put(b"key", b"value")]
    threads = [pool.submit(repeat, work) for work in works]
    statuses = set()
    for n in range(20):
        if os.fork() == 0:
            signal.alarm(60)
            index._catalogue.store.add([Record(f"child {n}", {}, None, b"", {})])
            index._cache.put(b"child", b"value")
            os._exit(len(index) != 301 + n)
        statuses.add(os.wait()[1])
    finished.set()
    for thread in threads:
        thread.result()
assert (statuses, len(index), index.check()) == ({0}, 320, [])
"""
    finish(start(script, folder))


def test_a_snapshot_keeps_its_file_open(folder):
    with Store(folder).read() as snapshot:
        assert snapshot.number("m001") == 1


def swap_folder(folder, other):
    shutil.rmtree(folder)
    other.rename(folder)


def swap_link(folder, other):
    folder.unlink()
    folder.symlink_to(other)


REPLACEMENTS = {
    "folder": swap_folder,
    "link": swap_link,
    "file": lambda folder, other: (other / RECORDS).replace(folder / RECORDS),
    "contents": lambda folder, other: shutil.copyfile(other / RECORDS, folder / RECORDS),
    "all contents": lambda folder, other: shutil.copytree(other, folder, dirs_exist_ok=True),
}


@posix
@pytest.mark.parametrize("commits", [1, 2, 5])
@pytest.mark.parametrize("how", REPLACEMENTS)
def test_a_replaced_index_refuses_until_it_is_opened_again(tmp_path, how, commits):
    folder, other = made(tmp_path / "index", 2), made(tmp_path / "other", commits)
    if how == "link":
        (folder := tmp_path / "link").symlink_to(tmp_path / "index")
    with Index.open(folder) as index:
        assert len(index) == MARKS
        REPLACEMENTS[how](folder, other)
        for call in (lambda: index.remove("m000"), lambda: len(index), lambda: index.backup(tmp_path / "backup")):
            with pytest.raises(StoreError, match="was replaced"):
                call()
    with Index.open(folder) as index:
        assert (index.get("m000").meta["edition"], index.check()) == (commits - 1, [])


@posix
def test_a_write_is_not_acknowledged_if_the_folder_goes_meanwhile(folder):
    with pytest.raises(StoreError, match="moved or deleted"), Store(folder).write() as change:
        change.remove("m000")
        shutil.rmtree(folder)
    assert not folder.exists()


@posix
def test_a_new_folder_opens_while_the_old_one_is_open(folder, tmp_path):
    with Index.open(folder):
        swap_folder(folder, made(tmp_path / "other", 2))
        with Index.open(folder) as new:
            assert new.get("m000").meta["edition"] == 1


@posix
def test_records_replaced_under_a_lock_file_that_is_in_use_are_refused(folder, tmp_path):
    with start("index = Index.open(folder); print(flush=True); input()", folder) as holder:
        holder.stdout.readline()
        REPLACEMENTS["file"](folder, made(tmp_path / "other", 4))
        with pytest.raises(StoreError, match="close it in every process"):
            Index.open(folder)
        print(file=holder.stdin, flush=True)


def test_a_file_as_long_as_its_map_does_not_make_the_map_grow(folder, monkeypatch):
    """As on Windows, where LMDB extends the file to the map's size."""
    monkeypatch.setattr("logoseek.store.store.ROOM", 64 << 20)
    sizes = set()
    for _ in range(3):
        store = Store(folder)
        sizes.add(size := store._environment.lmdb.info()["map_size"])
        assert store.disk_bytes() < 8 << 20
        store.close()
        os.truncate(folder / RECORDS, size)
    assert sizes == {64 << 20}


@pytest.fixture
def start_read_only(folder):
    """Starts a script to which the folder is a read-only mount, or else seems one."""
    mount = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', folder]
    if shutil.which("unshare") and subprocess.run([*mount, "true"], capture_output=True, check=False).returncode == 0:
        return lambda script, *arguments: start(script, folder, *arguments, prefix=mount)
    seeming = "from logoseek.store import environment\nenvironment._claim = lambda path: False\n"
    return lambda script, *arguments: start(seeming + script, folder, *arguments)


@posix
def test_a_read_only_reader_beside_a_writer_gets_whole_snapshots(folder, start_read_only, tmp_path):
    script = """
from logoseek.store import transaction
transaction.LEASE_SECONDS = 100
editions = set()
while len(editions) < 5:
    with Index.open(folder) as index:
        assert not index._catalogue.store.writable
        [edition] = {(mark.meta["edition"], mark.picture) for mark in index.marks()}
        assert index.check() == []
        if edition not in editions:
            index.backup(f"{sys.argv[2]}/{len(editions)}")
            editions.add(edition)
"""
    store, reader, edition = Store(folder), start_read_only(script, tmp_path), 0
    with pytest.MonkeyPatch.context() as patient:
        patient.setattr(leases, "WAIT_SECONDS", 200)
        while reader.poll() is None:
            store.add(records(edition := edition + 1))
    finish(reader)
    for n in range(5):
        assert [path.name for path in (tmp_path / str(n)).iterdir()] == [RECORDS]
        with Index.open(tmp_path / str(n)) as backup:
            assert (len({mark.picture for mark in backup.marks()}), len(backup), backup.check()) == (1, MARKS, [])


@posix
@pytest.mark.parametrize("work", ["[pause() for mark in index.marks()]", "index.check()"])
def test_a_read_only_reader_that_a_writer_overtakes_gets_a_clean_error(folder, start_read_only, monkeypatch, work):
    script = f"""
def pause(*progress):
    print(flush=True), input()

index = Index.open(folder, progress=pause)
try:
    {work}
except StoreError as error:
    print(error)
assert index.get("m000").meta["edition"] == 6
"""
    monkeypatch.setattr(leases, "WAIT_SECONDS", 0.05)
    store, reader = Store(folder), start_read_only(script)
    reader.stdout.readline()
    for edition in range(1, 7):
        store.add(records(edition))
    print(file=reader.stdin, flush=True)
    assert "changed while it was being read" in finish(reader)
