import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from typer.testing import CliRunner

from logoseek import Index
from logoseek.cli import app, demo, terminal
from logoseek.cli.opening import compile_notice
from logoseek.results import MATCH_SCORE

HIT_KEYS = {"id", "score", "verdict", "members", "meta", "pose", "query_box", "mark_box"}


def run(*args, status=0):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def logos(tmp_path, monkeypatch, small_paths):
    monkeypatch.chdir(tmp_path)
    Path("logos").mkdir()
    for name, path in zip("abc", small_paths, strict=False):
        shutil.copy(path, f"logos/{name}.svg")
    return Path("logos")


def test_help_imports_nothing_heavy():
    traced = subprocess.run([sys.executable, "-X", "importtime", "-m", "logoseek", "--help"], capture_output=True)
    imported = {line.split(b"|")[-1].strip() for line in traced.stderr.splitlines()}
    assert b"search" in traced.stdout
    assert b"typer" in imported
    assert not imported & {b"numpy", b"numba", b"cv2", b"faiss", b"PIL", b"openpyxl"}


def test_the_demo_finds_its_damaged_copy():
    first_hit = next(line for line in run("demo").stdout.splitlines() if line.startswith("  1 "))
    assert first_hit.split()[2:5] == ["match", "copy", demo.MARK]


def test_add_search_remove_info_and_check(logos):
    Path("marks.csv").write_text("file;brand;class\na.svg;Acme;9, 42\nb.svg;Acme;25\nc.svg;Bolt;9\n")
    assert run("add", "index", logos, "--meta", "marks.csv", "--jobs", 1).stdout.startswith("3 added.")

    def ids(*options):
        return [
            hit["id"] for hit in lines(run("search", "index", "logos/b.svg", "--format", "jsonl", *options))[0]["hits"]
        ]

    assert ids("-k", 1) == ids("--min-score", 0.95) == ["logos/b.svg"]
    assert sorted(ids("--where", "class=9")) == ["logos/a.svg", "logos/c.svg"]
    assert ids("--group-by", "brand") == ["logos/b.svg", "logos/c.svg"]
    assert "'nope'" in run("remove", "index", "logos/b.svg", "nope", status=1).stderr
    run("remove", "index", "nope", status=2)
    assert "logos/b.svg" not in ids()
    assert lines(run("info", "index", "--format", "json"))[0]["marks"] == 2
    assert "brand" in run("info", "index").stdout
    assert run("check", "index").stdout == "2 marks checked, 0 problems.\n"
    Path("logos/c.svg").unlink()
    assert run("add", "index", logos, "--prune", "--jobs", 1).stdout.startswith("1 added, 1 unchanged, 1 removed.")


def test_bad_files_get_a_line_each_and_the_rest_goes_on(logos):
    Path("logos/broken.png").write_text("<html></html>")
    Path("logos/Thumbs.db").write_text("x")
    added = run("add", "index", logos, "--jobs", 1, status=1)
    assert "3 added, 1 failed, 1 passed over" in added.stdout
    assert added.stderr.count("logos/broken.png: ") == 1

    found = lines(run("search", "index", logos, "missing.png", "--format", "jsonl", "--jobs", 1, status=1))
    assert {line["query"] for line in found if set(line) == {"query", "error"}} == {"logos/broken.png", "missing.png"}
    best = {line["query"]: line["hits"][0] for line in found if "hits" in line}
    assert len(best) == 3
    assert all(hit["id"] == query and hit.keys() >= HIT_KEYS for query, hit in best.items())
    run("search", "index", "logos/broken.png", status=2)
    run("add", "index", "logos/broken.png", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "colour=red"], "class"),
        (["--preset", "nope"], "nope"),
        (["--crop", "1,2,3"], "X,Y,W,H"),
        (["--format", "xml"], "jsonl"),
    ],
)
def test_a_wrong_option_gets_one_line(small_index_path, small_paths, options, message):
    result = run("search", small_index_path, small_paths[0], "--format", "csv", *options, status=2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert message in result.stderr


def test_a_mistyped_command_makes_no_index(logos):
    run("search", "index", logos, status=2)
    run("remove", "index", "a", status=2)
    run("add", "index", "nowhere", status=2)
    run("add", "index", logos, "--meta", "nothing.csv", status=2)
    assert not Path("index").exists()


def test_compare(logos):
    assert lines(run("compare", "logos/a.svg", "logos/a.svg", "--format", "json"))[0]["score"] > MATCH_SCORE
    assert "match" not in run("compare", "logos/a.svg", "logos/c.svg").stdout
    assert "missing.png: " in run("compare", "logos/a.svg", "missing.png", status=2).stderr


def test_ids_and_details_stay_text(logos):
    id = "=[bold]\x1b[2J\ncaf\udce9"
    with Index.open("index", create=True) as index:
        index.add("logos/a.svg", id=id, meta={"note": " @SUM(1)\x07", "list": ["-2+3", 1], "number": -1})
    shown = r"=[bold]\x1b[2J\ncaf\xe9"
    search = "search", "index", "logos/a.svg", "--format"
    assert shown in run(*search, "table").stdout
    assert lines(run(*search, "jsonl"))[0]["hits"][0]["id"] == id
    (row,) = csv.DictReader(io.StringIO(run(*search, "csv").stdout))
    cells = [row[name] for name in ("id", "meta.note", "meta.list", "meta.number")]
    assert cells == ["'" + shown, r"' @SUM(1)\x07", "'-2+3; 1", "-1"]


def test_export_and_backup(small_index_path, small_paths, tmp_path):
    run("export", small_index_path, tmp_path / "files")
    run("add", tmp_path / "restored", tmp_path / "files", "--jobs", 1)
    run("export", small_index_path, tmp_path / "backup", "--backup")
    original, *copies = (
        lines(run("search", index, small_paths[3], "-k", 3, "--format", "jsonl"))
        for index in (small_index_path, tmp_path / "restored", tmp_path / "backup")
    )
    assert copies == [original, original]
    run("export", small_index_path, tmp_path / "files", "--backup", status=2)


def test_ctrl_c_gets_one_line(small_index_path, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Index, "check", interrupt)
    assert run("check", small_index_path, status=130).stderr == "logoseek: interrupted\n"


def check_into(output, index):
    result = subprocess.run([sys.executable, "-m", "logoseek", "check", index], stdout=output, stderr=subprocess.PIPE)
    return result.returncode, result.stderr.decode()


def test_a_closed_pipe_ends_quietly(small_index_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        assert check_into(closed, small_index_path) == (141, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gets_one_line(small_index_path):
    with Path("/dev/full").open("w") as full:
        assert check_into(full, small_index_path) == (2, "logoseek: No space left on device\n")


def test_compiling_is_announced_once(capsys):
    with compile_notice(terminal.Progress()):
        assert not capsys.readouterr().err
        numba.njit(lambda: 1)()
        numba.njit(lambda: 2)()
    assert capsys.readouterr().err.count("Compiling") == 1


def test_progress_is_a_bar_in_a_terminal_and_a_line_in_a_log(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "BAR_AFTER_SECONDS", -1)
    monkeypatch.setattr(terminal, "LOG_EVERY_SECONDS", -1)
    with terminal.Progress() as progress:
        progress("Adding", 3, 7)
    assert capsys.readouterr() == ("", "Adding: 3 of 7\n")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.Progress() as progress:
        progress("Adding", 3, 7)
    assert "3/7" in capsys.readouterr().err
