import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from lettered import channel, roundel
from PIL import Image, ImageDraw, ImageOps
from serving import beside, drawn, saved
from typer.testing import CliRunner

from logoseek import Hit, Index, sample
from logoseek.cli import app
from logoseek.duplicates import find_duplicates, grouping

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
    assert [set(among) for among in calls] == [set(group[1:]) for group in GROUPS] * 2  # To find, and then to list.


@pytest.mark.parametrize("thorough", [False, True])
def test_many_copies_make_one_group(tmp_path, index, thorough):
    record = next(record for record in index.records() if record.id == "tesla")
    with Index.open(tmp_path / "index", create=True) as many:
        assert grouped(many, thorough=thorough) == []
        many.add_records(type(record)(**vars(record) | {"id": f"copy {n}"}) for n in range(50))
        assert [len(ids) for ids in grouped(many, thorough=thorough)] == [50]


def test_a_chain_of_small_changes_does_not_join_its_ends(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 200)
    with Index.open(tmp_path / "index", create=True) as chain:
        for step, share in enumerate(np.linspace(0, 1, 40)):
            radii = 70 + 38 * ((1 - share) * np.cos(3 * angles) + share * np.cos(8 * angles))
            image = Image.new("L", (240, 240), 255)
            ImageDraw.Draw(image).polygon(list(zip(*(120 + radii * [np.cos(angles), np.sin(angles)]), strict=True)), 0)
            chain.add(image, f"{step:02}")
        pictures = [mark.picture for mark in chain.marks()]
        assert np.mean([chain.compare(*pictures[n : n + 2]).relation == "copy" for n in range(39)]) > 0.8
        groups = grouped(chain)
        assert len(groups) > 1
        assert not any({"00", "39"} <= set(ids) for ids in groups)


def test_the_inverted_file_finds_near_vectors():
    generator = np.random.default_rng(0)
    vectors = generator.normal(0, 1 / 8, (grouping.EXACT_MARKS + 1, 32)).astype(np.float32)
    copies = vectors[:300] + generator.normal(0, 0.03, (300, 32)).astype(np.float32)
    lookup = grouping._lookup(vectors)
    assert np.isin(np.arange(300), lookup.search(copies, 1)[1]).mean() > 0.98


def test_the_command_in_each_format(index):
    def run(format):
        result = CliRunner().invoke(app, ["duplicates", str(index.path), "--format", format, "--jobs", "1"])
        assert (result.exit_code, result.stderr.splitlines()[-1]) == (0, "2 groups, holding 5 of 10 marks.")
        return result.stdout

    assert [set(json.loads(line)["ids"]) for line in run("jsonl").splitlines()] == list(map(set, GROUPS))
    rows = [(row["group"], row["id"]) for row in csv.DictReader(io.StringIO(run("csv")))]
    assert sorted(rows) == sorted((str(number), id) for number, ids in enumerate(GROUPS, 1) for id in ids)
    html = run("html")
    assert (html.count('<figure class="keep">'), html.count('<figure class="spare">')) == (len(GROUPS), 3)
    assert html.index("<dt>Spare copies</dt><dd>3</dd>") < html.index("Group 1") and ", because " in html
    assert "puma-inverted" in run("table")


def indexed(folder, marks):
    index = Index.open(folder / "index", create=True)
    for id, picture in marks.items():
        index.add(picture, id)
    return index


def test_siblings_and_strangers_in_one_frame_are_not_copies(tmp_path):
    marks = {f"channel {n}": channel(n) for n in "1358"} | {name: roundel(name) for name in ("ALDER", "CEDAR", "OLIVE")}
    with indexed(tmp_path, marks | {"small": channel("3").reduce(2)}) as index:
        assert grouped(index) == grouped(index, thorough=True) == [["channel 3", "small"]]
        assert [set(ids) for ids in grouped(index, families=True)] == [{"small", *(f"channel {n}" for n in "1358")}]


def test_a_picture_of_two_marks_does_not_join_their_families(tmp_path):
    marks = {"both": beside(drawn("docker"), drawn("starbucks"))}
    for name in ("docker", "starbucks"):
        marks |= {name: drawn(name), f"{name} lockup": channel("", name.upper(), drawn(name))}
    with indexed(tmp_path, marks) as index:
        assert grouped(index) == []
        families = [set(ids) - {"both"} for ids in grouped(index, families=True)]
        assert sorted(map(sorted, families)) == [["docker", "docker lockup"], ["starbucks", "starbucks lockup"]]


def test_a_crowd_of_near_copies_makes_one_group(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "NEIGHBOURS", 4)
    with indexed(tmp_path, {str(side): drawn("tesla", side) for side in range(100, 200, 7)}) as index:
        assert [len(ids) for ids in grouped(index)] == [len(index)]


def test_the_file_to_keep_is_vector_then_large_then_in_colour_then_lossless(tmp_path):
    red = ImageOps.colorize(drawn("apple").convert("L"), "red", "white")
    files = {
        "small.png": saved(red.reduce(2)),
        "grey.png": saved(drawn("apple")),
        "red.jpg": saved(red, "JPEG", quality=95),
        "red.webp": saved(red, "WEBP", lossless=True),
        "apple.svg": (sample.FOLDER / "apple.svg").read_bytes(),
        "again.png": saved(drawn("apple")),
    }
    with Index.open(tmp_path / "index", create=True) as index:
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
            index.add(tmp_path / name)
        [group] = find_duplicates(index, jobs=0)
        facts = {Path(file.id).name: file for file in group.files}
        assert (facts["red.jpg"].format, facts["red.jpg"].width, facts["small.png"].height) == ("JPEG", 240, 120)
        assert {name: file.identical_to for name, file in facts.items() if file.identical_to} == {
            "again.png": str(tmp_path / "grey.png")
        }
        for name, reason in (
            ("apple.svg", "vector"),
            ("red.webp", "lossless"),
            ("red.jpg", "in colour"),
            ("grey.png", "largest"),
        ):
            [group] = find_duplicates(index, jobs=0)
            assert (Path(group.keep).name, reason in group.why) == (name, True)
            Path(group.keep).unlink()


def test_a_search_can_fold_copies_into_one_hit(tmp_path):
    marks = {f"tesla {side}": drawn("tesla", side) for side in range(80, 200, 8)}
    with indexed(tmp_path, marks | {name: drawn(name) for name in ("apple", "puma", "bmw")}) as index:
        assert all(hit.id in marks for hit in index.search(drawn("tesla"), 3))
        first, *others = index.search(drawn("tesla"), 3, fold_copies=True)
        assert {first.id, *first.copies} == set(marks)
        assert [(hit.id in marks, hit.copies) for hit in others] == [(False, ())] * 2
        assert Hit.from_json(json.loads(json.dumps(first.to_json()))) == first
