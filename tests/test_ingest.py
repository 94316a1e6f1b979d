import functools
import io
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from logoseek import Index, NewMark, ingest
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


def details(index):
    return {mark.id: mark.meta for mark in index.marks()}


def pictures(index, pngs):
    return {mark.id: pngs.index(mark.picture) for mark in index.marks()}


def interrupt(what, done, total):
    if (what, done) == ("Adding", 1):
        raise KeyboardInterrupt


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
    shutil.rmtree("art/sub")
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


def test_one_file_finds_the_mark_that_the_library_added_through_a_linked_folder(index, pngs, tmp_path):
    Path("link").symlink_to("logos")
    index.add_many([NewMark(png, str(number)) for number, png in enumerate(pngs[2:])], jobs=0)
    assert index.add("link/a.png") == str(tmp_path / "link/a.png")
    assert counts(add(index, "logos/a.png")) == (0, 0, 1, 0)


def test_marks_that_the_library_added_follow_their_content_too(index, pngs):
    a, b = index.add("logos/a.png", meta={"class": 9}), index.add("logos/sub/b.png")
    Path("logos/a.png").rename("logos/sub/c.png")
    Path("logos/sub/b.png").rename("logos/a.png")
    assert counts(add(index, "logos", prune=True)) == (0, 0, 2, 0)
    assert (pictures(index, pngs), details(index)) == ({a: 0, b: 1}, {a: {"class": 9}, b: {}})


def test_a_file_that_the_library_added_again_under_its_new_name_keeps_both_marks(index):
    add(index, "logos")
    Path("logos/a.png").rename("logos/c.png")
    index.add("logos/c.png")
    assert counts(add(index, "logos", prune=True)) == (0, 0, 3, 0)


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
    assert counts(add(index, "logos")) == (1, 0, 3, 0)
    assert counts(add(index, "logos", prune=True)) == (0, 0, 4, 1)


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
    Path("logos/a.png").unlink()
    put("more/c.png", 2)
    assert "--replace" in messages(add(index, "more", table=table("file,id\nc.png,1\n")))
    assert index.get("1").picture == first
    report = add(index, "more", table="table.csv", replace=True)
    assert counts(report) == (0, 1, 0, 0)
    assert f"takes the id 1 from a mark from {Path('logos/a.png').absolute()}" in messages(report)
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


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("damage", ["no table", "short table", "no picture", "unfinished"])
def test_an_export_that_is_not_whole_does_not_restore_as_a_success(index, damage, released):
    add(index, "logos")
    ingest.export(index, "out")
    rows = Path("out/logoseek-marks.jsonl")
    if released:
        Path("out/logoseek-count.txt").unlink()
    if damage == "no table":
        rows.unlink()
    elif damage == "short table":
        rows.write_text(rows.read_text().splitlines()[0])
    elif damage == "no picture":
        max(Path("out").rglob("*.png")).unlink()
    else:
        Path("out").rename("unfinished-x")
        Path("out").mkdir()
        Path("unfinished-x").rename("out/unfinished-x")
    with Index.open("copy", create=True) as copy:
        assert len(add(copy, "out").failures) == 1
        assert list(copy) == (["logos/a.png"] if damage in ("short table", "no picture") else [])


def test_an_export_knows_its_size_and_restores_without_it(index):
    add(index, "logos")
    ingest.export(index, "out")
    rows = Path("out/logoseek-marks.jsonl")
    rows.write_text(rows.read_text().splitlines()[0])
    max(Path("out").rglob("*.png")).unlink()
    with Index.open("copy", create=True) as copy:
        assert "not whole" in messages(add(copy, "out"))
        Path("out/logoseek-count.txt").unlink()
        assert not add(copy, "out").notices


@pytest.fixture
def registered(index):
    add(index, "logos", table=table("file,id,owner\na.png,A,Acme\nsub/b.png,B,Bolt\n"))
    return index


REGISTERED = {"A": {"owner": "Acme"}, "B": {"owner": "Bolt"}}


def test_a_renamed_file_keeps_its_mark_and_its_old_name_is_free(registered, pngs, put):
    Path("logos/a.png").rename("logos/sub/other.png")
    put("logos/a.png", 2)
    assert counts(add(registered, "logos", prune=True)) == (1, 0, 2, 0)
    assert pictures(registered, pngs) == {"A": 0, "B": 1, "logos/a.png": 2}
    assert details(registered) == REGISTERED | {"logos/a.png": {}}


def test_swapped_files_take_their_marks_along(registered, pngs, put):
    put("logos/a.png", 1), put("logos/sub/b.png", 0)
    assert counts(add(registered, "logos", prune=True)) == (0, 0, 2, 0)
    put("logos/a.png", 2)
    add(registered, "logos")
    assert (pictures(registered, pngs), details(registered)) == ({"A": 0, "B": 2}, REGISTERED)


def test_a_file_moved_over_another_leaves_both_marks(registered, pngs):
    Path("logos/a.png").replace("logos/sub/b.png")
    add(registered, "logos")
    assert pictures(registered, pngs) == {"A": 0, "B": 1}
    assert "removed the mark B" in messages(add(registered, "logos", prune=True))
    assert list(registered) == ["A"]


def test_a_copy_is_a_new_mark_and_moved_copies_keep_their_own(registered):
    shutil.copy("logos/a.png", "logos/sub/a.png")
    assert counts(add(registered, "logos/sub/a.png")) == (1, 0, 0, 0)
    Path("logos").rename("art")
    add(registered, "art")
    Path("art/a.png").unlink()
    add(registered, "art", prune=True)
    assert sorted(registered) == ["B", "sub/a.png"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("runs", [["logos", "links"], ["links", "logos"], [["links", "logos"]]])
def test_a_link_is_the_same_file(index, pngs, put, link, runs):
    Path("links").mkdir()
    link(Path("logos/a.png").absolute(), "links/z.png")
    for paths in runs:
        add(index, paths)
    add(index, "links", table=table("file,id,owner\nz.png,A,Acme\n"))
    put("logos/a.png", 2)
    assert counts(add(index, ["logos", "links"], prune=True)) == (0, 1, 1, 0)
    Path("links/z.png").unlink()
    add(index, "logos", prune=True)
    assert (pictures(index, pngs), index.get("A").meta) == ({"A": 2, "logos/sub/b.png": 1}, {"owner": "Acme"})


@pytest.mark.parametrize("rows", ["a.png,C,Cola", "a.png,A,Acme\na.png,C,Cola"])
def test_a_reused_name_keeps_the_earlier_mark(registered, pngs, put, rows):
    put("logos/a.png", 2)
    assert "the earlier mark A is kept" in messages(add(registered, "logos", table=table(f"file,id,owner\n{rows}\n")))
    put("logos/a.png", 3)
    assert "the mark C has a new picture" in messages(add(registered, "logos"))
    assert pictures(registered, pngs) == {"A": 0, "B": 1, "C": 3}
    assert details(registered) == REGISTERED | {"C": {"owner": "Cola"}}


def test_prune_keeps_the_earlier_mark_of_a_name_whose_new_file_is_broken(registered):
    Path("logos/a.png").write_bytes(b"")
    assert add(registered, "logos", table=table("file,id\na.png,C\n"), prune=True).failures
    assert details(registered) == REGISTERED


def test_a_second_register_adds_a_mark_unless_it_is_to_replace(registered):
    add(registered, "logos", table=table("file,id,office\na.png,EU-1,EU\n"))
    assert details(registered) == REGISTERED | {"EU-1": {"office": "EU"}}
    report = add(registered, "logos", table=table("file,id\na.png,EU-1\nb.png,EU-2\n"), replace=True)
    assert details(registered) == {"EU-1": {"office": "EU"}, "EU-2": {"owner": "Bolt"}}
    assert counts(report) == (0, 1, 1, 1)
    assert all(f"takes the place of {id}" in messages(report) for id in "AB")


def test_a_table_sets_only_the_fields_that_it_has_columns_for(registered):
    add(registered, "logos", table=table("file,status\na.png,live\nb.png,dead\n"))
    add(registered, "logos", table=table("file,id,owner\na.png,A,\n"))
    assert details(registered) == {"A": {"status": "live"}, "B": {"owner": "Bolt", "status": "dead"}}


def test_ids_are_not_exchanged_where_details_would_be_lost(registered, pngs):
    assert len(add(registered, "logos", table=table("file,id\na.png,B\nb.png,A\n")).failures) == 2
    assert (pictures(registered, pngs), details(registered)) == ({"A": 0, "B": 1}, REGISTERED)


def test_an_interrupted_change_of_ids_loses_nothing_and_resumes(index, monkeypatch):
    monkeypatch.setattr("logoseek.indexer.adding.COMMIT_MARKS", 1)
    add(index, "logos", table=table("file,owner\na.png,Acme\nb.png,Bolt\n"))
    with pytest.raises(KeyboardInterrupt):
        add(index, "logos", table=table("file,id\na.png,A\nb.png,B\n"), progress=interrupt)
    assert sorted(index) == ["A", "logos/a.png", "logos/sub/b.png"]
    add(index, "logos", table="table.csv")
    assert details(index) == REGISTERED


def test_a_row_may_name_a_mark_that_has_its_picture_and_no_file(index, pngs):
    index.add(pngs[0], id="A", meta={"class": 9})
    index.add(pngs[2], id="B")
    report = add(index, "logos", table=table("file,id,owner\na.png,A,Acme\nb.png,B,Bolt\n"))
    assert [notice.subject for notice in report.failures] == ["logos/sub/b.png"]
    assert details(index) == {"A": {"class": 9, "owner": "Acme"}, "B": {}}


def test_marks_follow_their_pages(index, pngs):
    def found():
        answers = ingest.search_files(index, ["book.tif"], 1, jobs=0)
        return [(answer.hits[0].id.rpartition("/")[2], answer.hits[0].meta) for answer in answers]

    write_pages("book.tif", pngs[2:5])
    add(index, "book.tif")
    for number, id in enumerate(list(index)):
        index.update(id, meta={"sheet": number, "owner": "Acme"})
    first, second, third = before = found()
    assert (counts(add(index, "book.tif")), found()) == ((0, 0, 3, 0), before)
    write_pages("book.tif", [pngs[5], pngs[4], pngs[2]])
    assert "book.tif#page=2 has a new picture" not in messages(add(index, "book.tif"))
    assert found() == [("book.tif#page=1-2", {"owner": "Acme"}), third, first]
    write_pages("book.tif", pngs[2:5])
    assert (counts(add(index, "book.tif", prune=True)), found()) == ((0, 0, 3, 1), [first, second, third])


def test_a_page_that_the_library_adds_after_the_command_is_left_alone(index, pngs):
    write_pages("logos/book.tif", pngs[2:5])
    add(index, "logos")
    index.add("logos/book.tif", meta={"class": 9}, page=1)
    before = details(index)
    assert counts(add(index, "logos", prune=True)) == (0, 0, 6, 0)
    Path("logos/book.tif").rename("logos/renamed.tif")
    add(index, "logos", prune=True)
    assert details(index) == before


def test_prune_spares_folders_that_may_be_unmounted(index, put, monkeypatch):
    put("logos/sub/nas/2024/c.png", 2), put("logos/usb/d.png", 3)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda folder: folder.endswith("usb"))
        add(index, "logos")
    shutil.rmtree("logos/sub/nas/2024"), shutil.rmtree("logos/usb")
    report = add(index, "logos", prune=True)
    assert (len(index), [Path(notice.subject).name for notice in report.notices]) == (4, ["nas", "usb"])
    Path("logos/sub/nas").rmdir()
    assert "removed the mark logos/sub/nas/2024/c.png" in messages(add(index, "logos", prune=True))


@pytest.mark.parametrize(
    "others",
    [
        [r"C:\art\old\a.png", r"C:\art\logos\sub\b.png"],
        [r"C:\art\old\a.png", r"C:\art\sub\b.png"],
        [r"C:\art\old\a.png", r"D:\art\new\a.png", "b.png"],
        [r"C:\art\drafts\a.png", "b.png"],
        ["{}/drafts/a.png", "b.png"],
    ],
)
def test_a_full_path_does_not_land_on_a_namesake(index, put, tmp_path, others):
    put("drafts/c.png", 2)
    report = add(index, "logos", table=table("file,owner\n" + "".join(f"{o.format(tmp_path)},X\n" for o in others)))
    assert details(index) == {"logos/a.png": {}, "logos/sub/b.png": {"owner": "X"}}
    assert len(report.failures) == len(others) - 1


def test_the_row_of_a_deleted_file_does_not_land_on_a_namesake(index, put):
    put("logos/b.png", 2)
    add(index, "logos")
    Path("logos/b.png").unlink()
    assert add(index, "logos", table=table("file,owner\na.png,Acme\nb.png,Bolt\n")).failures
    assert index.get("logos/sub/b.png").meta == {}


def test_marks_of_an_older_reader_are_read_again_once(index, pngs, put):
    put("logos/c.png", 2)
    Path("logos/d e.png").write_text("<html></html>")
    files = ingest.walk.walk(["logos"], ingest.Report()).files.values()
    origins = [{"path": f.path, "stamp": f.stamp, "digest": f.digest, "page": 0, "pages": 1} for f in files]
    index.add_many(
        [NewMark(pngs[n], f.name, {"n": n}, origin=o) for n, f, o in zip([0, 3, 4, 1], files, origins, strict=True)],
        jobs=0,
    )
    before = details(index)
    report = add(index, "logos", prune=True)
    assert (counts(report), details(index)) == ((0, 1, 2, 0), before)
    assert pictures(index, pngs) == {"logos/a.png": 0, "logos/c.png": 2, "logos/d e.png": 4, "logos/sub/b.png": 1}
    [failure] = report.failures
    assert shlex.split(failure.message.partition("run: ")[2]) == [
        "logoseek",
        "remove",
        str(index.path),
        "logos/d e.png",
    ]
    Path("logos/d e.png").unlink()
    tasks = set()
    assert counts(add(index, "logos", progress=lambda task, *_: tasks.add(task))) == (0, 0, 3, 0)
    assert tasks == {"Finding files"}


def test_adding_one_file_does_not_list_the_index(index, put, monkeypatch):
    for name in "cde":
        put(f"logos/{name}.png", 2)
    add(index, "logos")
    monkeypatch.setattr(index, "marks", None)
    Path("logos/a.png").rename("logos/z.png")
    put("other/logos/c.png", 3)
    assert counts(add(index, "logos/z.png")) == counts(add(index, "logos/c.png")) == (0, 0, 1, 0)
    assert "so this one is other/logos/c.png" in messages(add(index, "other/logos/c.png"))
