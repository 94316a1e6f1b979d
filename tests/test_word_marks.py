"""Marks that have a name and no picture."""

import functools
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from logoseek import Index, NewMark, ingest
from logoseek.errors import UsageError
from logoseek.indexer.picture import Picture
from logoseek.indexer.wordmark import draw, is_drawn
from logoseek.names import name_of

add = functools.partial(ingest.add_files, jobs=0)
REGISTER = "file,id,name,class\nlogos/a.png,1,Acme,9\n,2,Kwizzo,28\n,3,4711,3\n,,Total,3 marks\n"


@pytest.fixture
def index(tmp_path, monkeypatch, sample_paths):
    monkeypatch.chdir(tmp_path)
    Path("logos").mkdir()
    Path("logos/a.png").write_bytes(Picture.read(sample_paths[0]).to_bytes())
    with Index.open("index", create=True) as index:
        yield index


def table(text, name="table.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed, len(report.failures)


def shows(index, id, name):
    return index.get(id).picture == draw(name).to_bytes()


@pytest.mark.parametrize(
    ("meta", "name"),
    [
        ({"Mark Name": " Blue\n Ocean ", "owner_name": "Owner"}, "Blue Ocean"),
        ({"name": "Owner", "VERBAL-ELEMENT": "Acme"}, "Acme"),
        ({"trademark": "", "name": 4711}, "4711"),
        ({"wordmark": ["Blue", "Ocean"]}, "Blue Ocean"),
        ({"name": "Acme.ai"}, "Acme.ai"),
        ({"name": "acme.PNG", "file_name": "acme", "applicant name": "Owner", "mark": True}, None),
    ],
)
def test_a_name_is_the_marks_own(meta, name):
    assert name_of(meta) == name


def test_different_names_get_different_pictures():
    visibly = [
        "I",
        ".",
        "小米",
        "晓米",
        "한국",
        "\u200b",
        "\u0301",
        "\ud800",
        "\0",
        "ACME",
        "ACMÉ",
        "ACME 小",
        "W" * 500,
    ]
    pictures = {name: draw(name) for name in [*visibly, "Acme", "\u0410CME", "W" * 499 + "V"]}
    assert len({picture.to_bytes() for picture in pictures.values()}) == len(pictures)
    for a, b in itertools.combinations(visibly, 2):
        assert not np.array_equal(pictures[a].rgb < 128, pictures[b].rgb < 128), (a, b)
    for picture in pictures.values():
        assert is_drawn(Picture.read(picture.to_bytes()).to_bytes())


def test_the_library_adds_and_redraws_word_marks(index):
    index.add(None, "w", {"name": "Kwizzo"})
    index.add("logos/a.png", "a", {"name": "Acme"})
    pictured = index.get("a").picture
    [nameless] = index.add_many([NewMark(None, "x", {"owner": "Someone"})], jobs=0)
    assert "needs a name" in str(nameless.error)
    assert [hit.id for hit in index.search(draw("KWIZZO"), 1)] == ["w"]

    index.update_many([("w", {"meta": {"name": "Suave"}}), ("a", {"meta": {"name": "Zenith"}})])
    assert shows(index, "w", "Suave")
    assert index.get("a").picture == pictured
    assert not is_drawn(pictured)
    assert index.check() == []


def test_rows_without_pictures_follow_the_table(index):
    report = add(index, "logos", table=table(REGISTER))
    assert counts(report) == (3, 0, 0, 0, 0)
    assert [notice.message for notice in report.notices] == ["the row names no file"]
    assert index.get("3").meta == {"name": "4711", "class": 3}
    generation = index.generation
    assert counts(add(index, "logos", table="table.csv", prune=True)) == (0, 0, 3, 0, 0)
    assert counts(add(index, "logos", prune=True)) == (0, 0, 1, 0, 0)
    assert index.generation == generation

    assert counts(add(index, table("id,name,owner\n2,Wizzo,\n3,4711,Someone\n"))) == (0, 2, 0, 0, 0)
    assert index.get("2").meta == {"name": "Wizzo", "class": 28}
    assert shows(index, "2", "Wizzo")
    assert index.get("3").meta == {"name": "4711", "class": 3, "owner": "Someone"}


def test_a_row_whose_file_is_missing_is_no_word_mark(index):
    report = add(index, [], table=table("file,id,name\nlogos/a.png,1,Acme\nlogos/gone.png,2,Kwizzo\n"))
    assert [notice.message for notice in report.failures] == ["no picture file matches logos/gone.png"]
    assert list(index) == ["1"]


@pytest.mark.parametrize(("header", "cell", "id"), [("id,", "7,", "7"), ("", "", "Acme")])
def test_a_picture_that_arrives_later_takes_over(index, header, cell, id):
    add(index, table(f"{header}name,class\n{cell}Acme,9\n", "words.csv"))
    pictured = table(f"file,{header}name\nlogos/a.png,{cell}Acme\n")
    assert counts(add(index, "logos", table=pictured)) == (0, 1, 0, 0, 0)
    assert counts(add(index, "logos", table=pictured)) == (0, 0, 1, 0, 0)
    assert counts(add(index, "words.csv")) == (0, 0, 1, 0, 0)
    [mark] = index.marks()
    assert (mark.id, mark.meta) == (id, {"name": "Acme", "class": 9})
    assert mark.picture == Path("logos/a.png").read_bytes()


def test_a_word_mark_and_a_logo_may_share_a_name(index):
    both = table("file,name\n,Acme\nlogos/a.png,Acme\n")
    add(index, table("name\nAcme\n", "words.csv"))
    assert counts(add(index, both)) == (1, 0, 1, 0, 0)
    assert list(index) == ["Acme", "logos/a.png"]


def test_a_word_mark_displaces_a_picture_only_with_replace(index):
    add(index, "logos", table=table(REGISTER))
    report = add(index, table("id,name\n1,Zenith\n4,Blue\n4,Ocean\n"))
    assert counts(report) == (0, 0, 0, 0, 2)
    assert "pass --replace" in report.failures[0].message
    assert counts(add(index, table("id,name\n1,Zenith\n"), replace=True)) == (0, 1, 0, 0, 0)
    assert shows(index, "1", "Zenith")


def test_a_restored_word_mark_is_still_one(index):
    add(index, "logos", table=table(REGISTER))
    ingest.export(index, "export")
    with Index.open("restored", create=True) as restored:
        assert counts(add(restored, "export")) == (3, 0, 0, 0, 0)
        assert shows(restored, "2", "Kwizzo")
        assert counts(add(restored, table("id,name\n2,Wizzo\n3,4711\n"))) == (0, 1, 1, 0, 0)
        assert shows(restored, "2", "Wizzo")


@pytest.mark.parametrize(
    ("name", "text", "files"),
    [
        ("t.csv", "Trade mark\n\nid;Trade mark\n1;Acme.ai\n2;Mark\n", ["", ""]),
        ("t.csv", "id,name,img\n" + "1,Acme,\n" * 60 + "2,Zenith,z.png\n", [""] * 60 + ["z.png"]),
        ("t.csv", "name,owner\nacme.ai,Someone\n", ["acme.ai"]),
        ("t.jsonl", '{"name": "Acme"}\n{"name": "Zenith", "img": "z.png"}\n', ["", "z.png"]),
        ("t.jsonl", '{"id": "1", "meta": {"Name": "Acme"}}\n', [""]),
    ],
)
def test_a_table_needs_no_file_column_but_one_is_never_missed(tmp_path, name, text, files):
    assert [row.file for row in ingest.read_table(table(text, tmp_path / name)).rows] == files


def test_a_sheet_of_names_counts_only_where_no_sheet_has_files(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Name"], ["Acme"]):
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    assert [(row.file, row.meta) for row in ingest.read_table(path).rows] == [("", {"name": "Acme"})]
    sheet = book.create_sheet()
    for row in (["File"], ["a.png"]):
        sheet.append(row)
    book.save(path)
    assert [row.file for row in ingest.read_table(path).rows] == ["a.png"]


def test_a_folder_that_no_row_names_changes_nothing(index):
    with pytest.raises(UsageError, match="no row names any of the files"):
        add(index, "logos", table=table("name,ref\nAcme,a\n"))
    assert len(index) == 0


def test_the_command_takes_a_table_alone(index):
    def run(*arguments):
        command = [sys.executable, "-m", "logoseek", "add", "index", "--jobs", "1", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    assert run("--meta", table(REGISTER)).stdout.startswith("3 added")
    assert run("table.csv").stdout.startswith("0 added, 3 unchanged")
    assert "needs one" in run("table.csv", "--prune").stderr
    assert "give picture files" in run().stderr
