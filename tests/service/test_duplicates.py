import csv
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from serving import beside, drawn, saved
from typer.testing import CliRunner

from logoseek import Index, duplicates
from logoseek.cli import app
from logoseek.duplicates import find_duplicates
from logoseek.results import MATCH_SCORE

GROUPS = [["apple", "apple.jpg", "apple-small"], ["puma", "puma-inverted"]]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    marks = {
        "both": beside(drawn("apple"), drawn("puma")),
        **{name: drawn(name) for name in ("apple", "puma", "tesla", "bmw", "adidas")},
        "apple.jpg": saved(drawn("apple"), "JPEG", quality=30),
        "puma-inverted": ImageOps.invert(drawn("puma")),
        "apple-small": drawn("apple", 64),
        "adidas-turned": drawn("adidas").rotate(90),
    }
    with Index.open(tmp_path_factory.mktemp("copies") / "index", create=True) as index:
        for id, picture in marks.items():
            index.add(picture, id)
        yield index


def grouped(index, **options):
    return [[group.id, *sorted(group.ids[1:], reverse=True)] for group in find_duplicates(index, jobs=0, **options)]


def test_copies_are_grouped_and_a_picture_of_two_marks_joins_neither(index):
    assert grouped(index) == GROUPS


def test_a_thorough_run_finds_turned_copies_too(index):
    assert grouped(index, thorough=True) == [*GROUPS, ["adidas", "adidas-turned"]]


def test_only_marks_with_a_near_neighbour_are_compared(index, monkeypatch):
    calls, search = [], index.search_described
    monkeypatch.setattr(index, "search_described", lambda *a, **k: calls.append(k["among"]) or search(*a, **k))
    grouped(index)
    assert [set(among) for among in calls] == [set(group[1:]) for group in GROUPS]


@pytest.mark.parametrize("thorough", [False, True])
def test_many_copies_make_one_group(tmp_path, index, thorough, monkeypatch):
    monkeypatch.setattr(duplicates, "LOOKUPS_AT_ONCE", 4)
    record = next(record for record in index.records() if record.id == "tesla")
    with Index.open(tmp_path / "index", create=True) as many:
        assert grouped(many, thorough=thorough) == []
        many.add_records(type(record)(**vars(record) | {"id": f"copy {n}"}) for n in range(50))
        assert [len(ids) for ids in grouped(many, thorough=thorough)] == [50]


def test_a_chain_of_small_changes_does_not_join_its_ends(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 200)
    with Index.open(tmp_path / "index", create=True) as chain:
        for step, share in enumerate(np.linspace(0, 1, 16)):
            radii = 70 + 38 * ((1 - share) * np.cos(3 * angles) + share * np.cos(8 * angles))
            image = Image.new("L", (240, 240), 255)
            ImageDraw.Draw(image).polygon(list(zip(*(120 + radii * [np.cos(angles), np.sin(angles)]), strict=True)), 0)
            chain.add(image, f"{step:02}")
        pictures = [mark.picture for mark in chain.marks()]
        assert all(chain.compare(*pictures[n : n + 2]).score >= MATCH_SCORE for n in range(15))
        groups = grouped(chain)
        assert len(groups) > 1
        assert not any({"00", "15"} <= set(ids) for ids in groups)


def test_the_inverted_file_finds_near_vectors():
    generator = np.random.default_rng(0)
    vectors = generator.normal(0, 1 / 8, (duplicates.EXACT_MARKS + 1, 32)).astype(np.float32)
    copies = vectors[:300] + generator.normal(0, 0.03, (300, 32)).astype(np.float32)
    lookup = duplicates._lookup(vectors)
    assert np.isin(np.arange(300), lookup.range_search(copies, duplicates.NEAR)[2]).mean() > 0.98
    assert len(lookup.range_search(copies[:0], duplicates.NEAR)[2]) == 0


def test_the_command_in_each_format(index):
    def run(format):
        result = CliRunner().invoke(app, ["duplicates", str(index.path), "--format", format, "--jobs", "1"])
        assert (result.exit_code, result.stderr.splitlines()[-1]) == (0, "2 groups, holding 5 of 10 marks.")
        return result.stdout

    assert [set(json.loads(line)["ids"]) for line in run("jsonl").splitlines()] == list(map(set, GROUPS))
    assert [row["query"] for row in csv.DictReader(io.StringIO(run("csv")))] == ["apple", "apple", "puma"]
    assert run("html").count("<article>") == 3
    assert "puma-inverted" in run("table")
