import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from processes import finish, posix, start

from logoseek import Index, StoreError
from logoseek.results import MATCH_SCORE
from logoseek.store.folder import RECORDS

SOAK = Path(__file__).parents[2] / "benchmarks" / "soak.py"


def overwrite(folder, old, new):
    data = (folder / RECORDS).read_bytes()
    assert old in data
    (folder / RECORDS).write_bytes(data.replace(old, new))


@posix
def test_kills_at_random_moments():
    report = subprocess.run([sys.executable, SOAK, "--kills", "8"], capture_output=True, text=True, check=False)
    assert report.returncode == 0, report.stderr
    assert report.stdout.startswith("8 kills")


@posix
def test_a_writer_killed_in_its_commit_blocks_no_one(filled):
    script = """
with Index.open(folder)._catalogue.store.write() as change:
    change.remove("m0")
    print("holding the lock", flush=True)
    input()
"""
    with Index.open(filled) as index, start(script, filled) as writer:
        assert writer.stdout.readline()
        assert len(index) == 8
        writer.kill()
        index.remove("m1")
        assert ("m0" in index, len(index), index.check()) == (True, 7, [])


@posix
def test_a_full_disk_loses_nothing_that_was_acknowledged(filled, described):
    script = """
index = Index.open(folder)
record = list(index.records())[0]
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(folder + "/logoseek.lmdb") + 150_001, -1))
try:
    for n in range(1000):
        index.add_records([replace(record, id=f"new {n}")])
except StoreError as error:
    print(n, error)
assert len(index) == 8 + n
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
index.add_records([replace(record, id="after")])
"""
    stored, message = finish(start(script, filled)).split(maxsplit=1)
    assert "disk may be full" in message or "too large" in message
    with Index.open(filled) as index:
        expected = {"m0", "after", *(f"new {n}" for n in range(int(stored)))}
        assert {hit.id for hit in index.search(described[0].picture, 100, min_score=MATCH_SCORE)} == expected
        assert (len(expected) > 2, len(index), index.check()) == (True, 7 + len(expected), [])


@posix
def test_an_address_space_limit_is_no_obstacle(filled):
    script = """
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
Index.open(folder).remove("m0")
"""
    finish(start(script, filled))
    with Index.open(filled) as index:
        assert len(index) == 7


@posix
def test_a_read_only_folder_is_searched_with_any_preset(filled):
    script = """
picture = Index.open(sys.argv[2]).get("m3").picture
expected = [Index.open(sys.argv[2], cache=False).search(picture, preset=p) for p in ("default", "neumann")]
if os.getuid() == 0:
    os.setuid(65534)
index = Index.open(folder)
assert [index.search(picture, preset=p) for p in ("default", "neumann")] == expected
assert index.check() == []
try:
    index.remove("m3")
except StoreError as error:
    print(error)
"""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(filled / RECORDS, Path(folder, RECORDS))
        Path(folder, RECORDS).chmod(0o444)
        Path(folder).chmod(0o555)
        assert "cannot be written to" in finish(start(script, folder, filled))
        assert [path.name for path in Path(folder).iterdir()] == [RECORDS]


def test_writers_queue_while_readers_search(filled, record, described):
    script = """
index = Index.open(folder)
record = list(index.records())[0]
for n in range(30):
    index.add_records([replace(record, id=f"{sys.argv[2]} {n}")])
"""
    finished = threading.Event()

    def search(index):
        while not finished.is_set():
            assert index.search(described[5].picture, 1)[0].id == "m5"

    def replace_often(index):
        for _ in range(30):
            index.add_records([record("m5", 5)])

    with Index.open(filled) as first, Index.open(filled, cache=False) as second, ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(search, index) for index in (first, second)]
        try:
            processes = [start(script, filled, name) for name in "ab"]
            list(pool.map(replace_often, (first, second)))
            for process in processes:
                finish(process)
        finally:
            finished.set()
        for reader in readers:
            reader.result()
        assert len(first.search(described[0].picture, 100, min_score=MATCH_SCORE)) == 61
        assert (len(second), first.check()) == (68, [])


def test_processes_may_race_to_create_an_index(tmp_path):
    script = """
from logoseek import Record
print(flush=True), input()
Index.open(folder, create=True).add_records([Record(sys.argv[2], {}, None, b"", {})])
"""
    processes = [start(script, tmp_path / "new", name) for name in "abc"]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        finish(process)
    with Index.open(tmp_path / "new") as index:
        assert list(index) == ["a", "b", "c"]


def test_two_handles_share_an_index_and_outlive_each_other(filled, tmp_path):
    (tmp_path / "link").symlink_to(filled)
    first, second = Index.open(filled, readonly=True), Index.open(tmp_path / "link")
    second.remove("m0")
    second.close()
    second.close()
    assert len(first) == 7
    first.close()


def test_indexes_that_are_dropped_unclosed_give_back_their_address_space(filled, tmp_path):
    for n in range(600):
        copy = shutil.copytree(filled, tmp_path / str(n))
        assert len(Index.open(copy)) == 8
        shutil.rmtree(copy)


def test_a_moved_index_and_a_backup_give_the_same_hits(filled, described, tmp_path):
    with Index.open(filled) as index:
        expected, listing = index.search(described[2].picture), iter(index)
        next(listing)
        index.backup(tmp_path / "backup")
        with pytest.raises(StoreError, match="never writes over"):
            index.backup(tmp_path / "backup")
        index.remove("m7")
        assert list(listing)[-1] == "m7"
    with Index.open((tmp_path / "backup").rename(tmp_path / os.fsdecode(b"moved \xe9"))) as index:
        assert (index.search(described[2].picture), index.check()) == (expected, [])


@pytest.mark.parametrize("part", ["details", "features", "picture"])
def test_a_damaged_mark_is_named_never_served_and_can_be_mended(filled, record, described, part):
    features = max(described[3].features.values(), key=len)
    old = {"details": b'on mark 3"', "features": features[:60], "picture": described[3].picture[200:230]}[part]
    overwrite(filled, old, old[:-1] + bytes([old[-1] ^ 1]))
    with Index.open(filled) as index:
        assert index.check() == [f"the mark 'm3' is damaged (its {part}); remove it and add it again"]
        with pytest.raises(StoreError, match="'m3' is damaged"):
            index.get("m3") if part == "picture" else index.search(described[3].picture)
        index.add_records([record("m3", 3, n=3)])
        assert (index.search(described[3].picture, 1)[0].id, index.check()) == ("m3", [])


def test_a_damaged_id_is_reported(filled):
    overwrite(filled, b"m4", b"m:")
    with Index.open(filled) as index:
        assert any("'m:' is damaged" in problem for problem in index.check())


@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_records_that_are_cut_off_are_reported_and_never_started_afresh(filled, kept):
    os.truncate(filled / RECORDS, int((filled / RECORDS).stat().st_size * kept))
    with pytest.raises(StoreError, match="restore it from a backup"), Index.open(filled, create=True) as index:
        list(index.records())
