import functools
import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from logoseek import Index, ingest
from logoseek.errors import UsageError
from logoseek.indexer.picture import Picture

add = functools.partial(ingest.add_files, jobs=0)


@pytest.fixture(scope="module")
def pngs(sample_paths):
    return [Picture.read(path).to_bytes() for path in sample_paths[::20]]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put(pngs):
    def put(name, number):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(pngs[number])

    return put


@pytest.fixture
def index(tmp_path, put):
    put("logos/a.png", 0)
    put("logos/sub/b.png", 1)
    with Index.open(tmp_path / "index", create=True) as index:
        yield index


def table(text):
    Path("table.csv").write_text(text, encoding="utf-8")
    return "table.csv"


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed


def messages(report):
    return "\n".join(f"{notice.subject}: {notice.message}" for notice in report.notices)


def write_pages(name, pngs):
    pages = [Image.open(io.BytesIO(png)) if png else Image.new("RGB", (50, 50), "white") for png in pngs]
    pages[0].save(name, save_all=True, append_images=pages[1:])


def test_ids_do_not_depend_on_how_a_path_is_spelled(index, tmp_path, monkeypatch):
    assert counts(add(index, "logos")) == (2, 0, 0, 0)
    Path("alias").symlink_to("logos")
    monkeypatch.chdir("logos/sub")
    for paths in [".."], ["../../alias/"], [tmp_path / "logos"], ["b.png", "../a.png", "."]:
        assert counts(add(index, paths)) == (0, 0, 2, 0)
    assert sorted(index) == ["logos/a.png", "logos/sub/b.png"]


def test_two_files_never_share_an_id(index, put):
    put("2024/logos/a.png", 2)
    add(index, "logos")
    report = add(index, "2024/logos")
    assert "so this one is 2024/logos/a.png" in messages(report)
    assert index.get("logos/a.png").picture != index.get("2024/logos/a.png").picture
    assert counts(add(index, ["2024/logos", "logos"])) == (0, 0, 3, 0)


def test_two_adds_at_once_do_not_give_out_one_id_twice(index, put):
    put("2024/logos/a.png", 2)
    with ThreadPoolExecutor() as pool:
        list(pool.map(functools.partial(add, index), ["logos", "2024/logos"]))
    assert len(index) == 3


def test_a_rerun_describes_only_what_changed(index, put):
    add(index, "logos")
    before = index.get("logos/a.png").picture
    put("logos/a.png", 2)
    os.utime("logos/sub/b.png", (1, 1))
    put("logos/c.png", 3)
    assert counts(add(index, "logos")) == (1, 1, 1, 0)
    assert index.get("logos/a.png").picture != before


def test_a_rerun_opens_no_unchanged_file(index, monkeypatch):
    add(index, "logos")
    for name in "walk.is_picture", "walk.hashlib", "pages.may_have_pages":
        monkeypatch.setattr(f"logoseek.ingest.{name}", None)
    assert counts(add(index, "logos")) == (0, 0, 2, 0)


def test_an_interrupted_run_resumes(index):
    def interrupt(what, done, total):
        if (what, done) == ("Adding", 1):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        add(index, "logos", progress=interrupt)
    durable = len(index)
    assert durable >= 1
    assert counts(add(index, "logos")) == (2 - durable, 0, durable, 0)


def test_a_file_that_breaks_keeps_its_mark(index):
    add(index, "logos")
    Path("logos/a.png").write_bytes(b"")
    assert [notice.subject for notice in add(index, "logos", prune=True).failures] == ["logos/a.png"]
    assert len(index) == 2


def test_a_moved_folder_keeps_its_ids_and_details(index):
    add(index, "logos", table=table("file,id,owner\na.png,1,Acme\n"))
    Path("logos").rename("art")
    assert counts(add(index, "art", prune=True)) == (0, 0, 2, 0)
    Path("art/sub/b.png").unlink()
    assert counts(add(index, "art", prune=True)) == (0, 0, 1, 1)
    assert index.get("1").meta == {"owner": "Acme"}


def test_a_messy_folder(index, put):
    odd = ["logos/日本 é😀.PNG", os.fsdecode(b"logos/caf\xe9.png"), "logos/" + "deep/" * 150 + "no extension"]
    for name in [*odd, "elsewhere/c.png", "logos/._a.png"]:
        put(name, 2)
    Path("logos/._a.png").write_bytes(b"\x00\x05\x16\x07")
    Path("logos/notes.txt").write_text("notes")
    os.mkfifo("logos/pipe.png")
    links = {"loop": ".", "up": "..", "again": "sub", "linked": "../elsewhere", "index": "../index", "dangling": "x"}
    for name, target in links.items():
        Path("logos", name).symlink_to(target)
    report = add(index, "logos")
    assert set(index) == {"logos/a.png", "logos/sub/b.png", "logos/linked/c.png", *odd}
    assert report.passed_over == 3
    assert [notice.subject for notice in report.failures] == ["logos/dangling"]


def test_an_unreadable_folder_is_reported_and_not_pruned(index, monkeypatch):
    add(index, "logos")
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("sub"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert messages(add(index, "logos", prune=True)) == "logos/sub: Permission denied"
    assert len(index) == 2


def test_prune_touches_only_the_given_folders(index, put, pngs):
    put("logos2/c.png", 2)
    add(index, ["logos", "logos2"])
    index.add(pngs[3], id="logos/by-hand.png")
    Path("logos/a.png").unlink()
    Path("logos2/c.png").unlink()
    assert add(index, "logos").removed == 0
    assert add(index, "logos", prune=True).removed == 1
    assert set(index) == {"logos/sub/b.png", "logos2/c.png", "logos/by-hand.png"}


def test_a_file_that_the_library_added_by_its_path_stays_one_mark(index, pngs):
    Path("link").symlink_to("logos")
    id = index.add("link/a.png", meta={"class": 9})
    assert (add(index, "logos").added, add(index, "logos").unchanged) == (1, 2)
    assert {mark.id: mark.meta for mark in index.marks()} == {id: {"class": 9}, "logos/sub/b.png": {}}


def test_a_mark_with_an_id_of_the_callers_choice_does_not_follow_its_file(index, pngs, put):
    index.add("logos/a.png", id="first edition")
    put("logos/a.png", 2)
    assert add(index, "logos").added == 2
    assert index.get("first edition").picture == pngs[0]


def test_prune_refuses_a_missing_or_empty_folder(index):
    add(index, "logos")
    shutil.rmtree("logos")
    with pytest.raises(UsageError, match="is missing"):
        add(index, "logos", prune=True)
    Path("logos").mkdir()
    Path("logos/.DS_Store").write_text("x")
    with pytest.raises(UsageError, match="holds no pictures"):
        add(index, "logos", prune=True)
    assert len(index) == 2


@pytest.mark.parametrize("name", ["doc.tif", "doc.pdf"])
def test_every_page_is_a_mark_and_a_query(index, pngs, name):
    write_pages(f"logos/{name}", [None, pngs[2], pngs[3]])
    report = add(index, "logos")
    assert [notice.subject for notice in report.failures] == [f"logos/{name}"]
    answers = list(ingest.search_files(index, [f"logos/{name}"], 1, jobs=0))
    assert answers[0].error
    assert [(answer.query, answer.hits[0].id) for answer in answers[1:]] == [
        (f"logos/{name}#page={page}",) * 2 for page in (2, 3)
    ]
    write_pages(f"logos/{name}", [pngs[4], pngs[2]])
    assert counts(add(index, "logos")) == (1, 1, 2, 1)


@pytest.mark.parametrize(
    "spelling", ["logos/sub/b.png", r".\logos\sub\b.png", "sub/b.png", "B.PNG", "b", r"C:\Users\me\Art\sub\b.png"]
)
def test_a_row_finds_its_file(index, spelling):
    report = add(index, "logos", table=table(f"file,owner\n{spelling},Bolt\n"))
    assert index.get("logos/sub/b.png").meta == {"owner": "Bolt"}
    assert messages(report) == "logos/a.png: the table has no row for this file"


def test_rows_that_fit_no_file_or_several_are_reported(index, put):
    put("logos/other/b.png", 2)
    report = add(index, "logos", table=table("file,owner\na.png,A\nb.png,B\nelse/a.png,C\n,D\n"))
    assert [notice.subject for notice in report.failures] == ["table.csv, line 3", "table.csv, line 4"]
    assert "line 5: the row names no file" in messages(report)
    assert [mark.meta for mark in index.marks() if mark.meta] == [{"owner": "A"}]


def test_the_row_of_a_missing_file_does_not_land_on_its_namesake(index):
    report = add(index, "logos", table=table("file,id\nb.png,1\nsub/b.png,2\na.png,3\na.png,4\nTotal,\n"))
    assert [notice.subject for notice in report.failures] == ["table.csv, line 2"]
    assert sorted(index) == ["2", "3", "4"]


def test_a_table_for_other_files_changes_nothing(index):
    with pytest.raises(UsageError, match="no row names any"):
        add(index, "logos", table=table("file\nz.png\n"))
    assert len(index) == 0


def test_details_follow_the_table_and_outlive_a_run_without_it(index, put):
    add(index, "logos", table=table("file,id,owner\na.png,1,Acme\nb.png,2,Bolt\n"))
    assert counts(add(index, "logos", table=table("file,id,owner\na.png,1,Apex\nb.png,2,Bolt\n"))) == (0, 1, 1, 0)
    put("logos/a.png", 2)
    assert counts(add(index, "logos")) == (0, 1, 1, 0)
    assert {mark.id: mark.meta["owner"] for mark in index.marks()} == {"1": "Apex", "2": "Bolt"}


def test_the_table_may_change_swap_and_multiply_ids(index):
    add(index, "logos")
    add(index, "logos", table=table("file,id\na.png,1\nb.png,2\n"))
    a, b = index.get("1").picture, index.get("2").picture
    assert not add(index, "logos", table=table("file,id\na.png,2\nb.png,1\nb.png,3\n")).failures
    assert {mark.id: mark.picture for mark in index.marks()} == {"1": b, "2": a, "3": b}


def test_a_disputed_id_is_refused_unless_asked(index, put):
    report = add(index, "logos", table=table("file,id\na.png,1\nb.png,1\n"))
    assert "logos/sub/b.png: its id, 1, is also the id of logos/a.png" in messages(report)
    first = index.get("1").picture
    put("more/c.png", 2)
    assert "--replace" in messages(add(index, "more", table=table("file,id\nc.png,1\n")))
    assert index.get("1").picture == first
    assert counts(add(index, "more", table="table.csv", replace=True)) == (0, 1, 0, 0)
    assert index.get("1").picture != first


def test_rows_that_disagree_about_one_file_are_not_chosen_between(index):
    report = add(index, "logos", table=table("file,owner\na.png,Acme\na.png,Apex\nb.png,Bolt\nb.png,Bolt\n"))
    assert "line 2 and line 3 of the table differ" in messages(report)
    assert list(index) == ["logos/sub/b.png"]


def test_an_export_reads_back_whole_whatever_the_ids(index, pngs, tmp_path):
    ids = ["../../escape", str(tmp_path / "absolute"), "A", "a", " spaced\n", "=1+1", "007", "é" * 600, "caf\udce9"]
    for number, id in enumerate(ids):
        index.add(pngs[number % len(pngs)], id=id, meta={"File": "x", "id": number, "when": "01/02/2024", "e": ""})
    assert ingest.export(index, "out") == len(ids)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["index", "logos", "out"]
    with Index.open("copy", create=True) as copy:
        assert not add(copy, "out").notices
        assert {m.id: (m.meta, m.picture) for m in copy.marks()} == {m.id: (m.meta, m.picture) for m in index.marks()}
    with pytest.raises(UsageError, match="never writes over"):
        ingest.export(index, "logos")


def test_an_export_is_one_snapshot(index, pngs):
    add(index, "logos")

    def meddle(*_):
        index.remove_many(["logos/a.png", "logos/sub/b.png"])
        index.add(pngs[2], id="new")

    ingest.export(index, "out", progress=meddle)
    rows = ingest.read_table("out/logoseek-marks.jsonl").rows
    assert sorted(row.id for row in rows) == ["logos/a.png", "logos/sub/b.png"]


def test_a_failed_export_leaves_nothing_that_looks_whole(index):
    def fill_disk(*_):
        raise OSError(28, "No space left on device")

    add(index, "logos")
    with pytest.raises(OSError, match="No space"):
        ingest.export(index, "out", progress=fill_disk)
    assert not list(Path("out").iterdir())
